from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from annotator.batches.access import get_batch
from annotator.items.pagination import MAX_ROW
from mathvet.jobs.actions import list_jobs
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.reward_functions.actions import start_reward_audit
from sandbox.verifiers.reward_functions.jobs import audit_reward_function
from sandbox.verifiers.reward_functions.report import FILTERS, get_reward_function, paginate_results, summarize_results

PAGE_SIZE = 50
FINDING_DESCRIPTIONS = {
    Finding.UNSOLVABLE: _("The reference as written earns less than the full reward."),
    Finding.ACCEPTS_WRONG: _("A wrong or blank reply earns the full reward."),
    Finding.NO_REWARD: _("The function raises an exception, or returns no number."),
    Finding.TIMEOUT: _("The function does not return in time."),
}


class RewardForm(forms.Form):
    file = forms.FileField(
        label=_("Python file"),
        required=False,
        widget=forms.FileInput({"accept": ".py"}),
        help_text=_("With a signature of verl, TRL or OpenRLHF. It runs only in the sandbox."),
    )
    template = forms.CharField(
        label=_("Reply template"),
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text=_("How a reply is written, such as Answer: {answer}. By default, common formats are tried."),
    )
    function_name = forms.CharField(
        label=_("Function name"), required=False, max_length=200, help_text=_("Only if the file has several.")
    )
    full_reward = forms.FloatField(
        label=_("Full reward"), required=False, help_text=_("By default, the most that sampled references earn.")
    )

    def clean_template(self) -> str:
        return self.cleaned_data["template"].replace("\r\n", "\n")


class ResultQuery(forms.Form):
    show = forms.ChoiceField(label=_("Finding"), choices=[(name, name) for name in FILTERS], required=False)
    start = forms.IntegerField(label=_("Row"), min_value=0, max_value=MAX_ROW, required=False)


@page_view(Role.REVIEWER, "GET POST")
def show_reward_page(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    if request.method == "POST":
        fields = clean_form(RewardForm(request.POST, request.FILES))
        start_reward_audit(batch, request.user, **fields, again="again" in request.POST)
        return redirect("reward", name)
    query = clean_form(ResultQuery(request.GET))
    job = list_jobs(audit_reward_function, batch).defer("arguments", "result").first()
    context: dict[str, Any] = query | {
        "batch": batch,
        "form": RewardForm(),
        "job": job,
        "own_job": job and (request.user.is_admin or job.created_by_id == request.user.pk),
    }
    if function := get_reward_function(batch):
        summary = context["summary"] = summarize_results(batch, function)
        context["finding_counts"] = [
            (finding, description, summary["counts"][finding]) for finding, description in FINDING_DESCRIPTIONS.items()
        ]
        page = paginate_results(batch, function, query["show"], query["start"] or 0, PAGE_SIZE)
        context["results"], context["next_start"] = page
    return render(request, "sandbox/verifiers/reward_functions/page.html", context)
