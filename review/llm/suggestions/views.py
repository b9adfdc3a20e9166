from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_htmx.http import HttpResponseClientRedirect

from annotator.batches.access import get_batch
from annotator.items.access import get_item
from annotator.items.pagination import MAX_ROW
from annotator.labelling.visibility import (
    Access,
    reveal_labels,
)
from annotator.taxonomy import FAULTS
from mathvet.jobs.actions import list_jobs, wait_for_job
from mathvet.jobs.models import Job
from mathvet.roles import Role, check_role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from review.fixes.queue import get_error_type_name
from review.llm.providers.models import Provider
from review.llm.suggestions import actions
from review.llm.suggestions.trial import compute_trial_results

JOB_WAIT_TIMEOUT_SECONDS = 1


class BulkSuggestionForm(forms.Form):
    endpoint = forms.CharField()
    error_type = forms.ChoiceField(
        label=_("Type of error"),
        choices=lambda: [(key, get_error_type_name(key)) for key in ["", *FAULTS]],
        required=False,
    )
    limit = forms.IntegerField(label=_("Most items"), min_value=1, max_value=MAX_ROW, required=False)
    trial = forms.BooleanField(
        label=_("Leave the type of error out for a random half"),
        required=False,
        help_text=_("Reviewers are not told which half a fix is from. The acceptance rates are compared here."),
    )


@page_view(Role.REVIEWER, "GET POST")
def show_batch_panel(request: Request, name: str) -> HttpResponse:
    if request.method == "POST":
        check_role(request.user, Role.ADMIN)
    batch = get_batch(request.user, name)
    if request.method == "POST":
        actions.start_bulk_suggestions(batch, by=request.user, **clean_form(BulkSuggestionForm(request.POST)))
    providers = Provider.objects.order_by("name") if request.user.is_admin else []
    results = [(get_error_type_name(comparison.error_type), comparison) for comparison in compute_trial_results(batch)]
    if not (providers or results):
        return HttpResponse()
    job = list_jobs(actions.suggest_fixes, batch).first()
    context = {"batch": batch, "endpoints": providers, "results": results, "job": job, "form": BulkSuggestionForm()}
    return render(request, "review/llm/suggestions/batch_panel.html", context)


@page_view(Role.REVIEWER, "GET POST")
def show_item_panel(request: Request, item_id: int) -> HttpResponse:
    item, job = get_item(request.user, item_id), None
    if request.method == "POST":
        started_job = actions.request_suggestion(item, by=request.user, endpoint=request.POST.get("endpoint", ""))
        job = wait_for_job(started_job, JOB_WAIT_TIMEOUT_SECONDS)
    elif (job_id := request.GET.get("job", "")[:18]).isdecimal():
        job = list_jobs(actions.suggest_fix, item.batch).filter(pk=job_id, created_by=request.user).first()
    if job and job.state == Job.State.DONE:
        return HttpResponseClientRedirect(reverse("fix", args=[job.result["fix"]]))
    providers = Provider.objects.order_by("name")
    if not (providers and reveal_labels(request.user, [item], Access.BROWSE) and item.labels.error):
        return HttpResponse()
    return render(request, "review/llm/suggestions/item_panel.html", {"endpoints": providers, "job": job})
