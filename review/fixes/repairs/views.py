from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render

from annotator.batches.access import get_batch
from annotator.items.pagination import MAX_ROW
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from review.fixes.diffs import diff_files
from review.fixes.repairs import actions
from review.fixes.repairs.models import Repair
from review.fixes.repairs.summary import get_repairs_in_state, get_repairs_page, summarise_repairs
from sandbox.verifiers.audit.report import count_audit_results
from sandbox.verifiers.tasks.actions import get_latest_audits

PAGE_SIZE = 50


class AcceptForm(forms.Form):
    through = forms.IntegerField(min_value=0, max_value=2**63 - 1)
    selection = forms.ChoiceField(choices=[("rows", "rows"), ("excluded_rows", "excluded_rows")], required=False)


class RowForm(forms.Form):
    row = forms.IntegerField(min_value=0, max_value=MAX_ROW)


class PagesForm(forms.Form):
    start = forms.IntegerField(min_value=0, max_value=MAX_ROW, required=False)
    offered_start = forms.IntegerField(min_value=0, max_value=MAX_ROW, required=False)


@page_view(Role.REVIEWER, "GET POST")
def show_repairs(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    if request.method == "POST":
        actions.start_repair(batch, request.user, equivalent="equivalent" in request.POST)
        return redirect("repairs", name)
    job, summary, query = actions.get_latest_job(batch), summarise_repairs(batch), clean_form(PagesForm(request.GET))
    offers, next_offered_start = get_repairs_page(
        get_repairs_in_state(batch, Repair.State.OFFERED), query["offered_start"] or 0, PAGE_SIZE
    )
    samples = Repair.objects.filter(pk__in=summary.sample_ids).select_related("task__audit", "base", "bundle")
    audits = get_latest_audits([str(repair.bundle_id) for repair in samples])
    skipped_repairs, next_start = get_repairs_page(
        get_repairs_in_state(batch, Repair.State.LEFT), query["start"] or 0, PAGE_SIZE
    )
    context = {
        "batch": batch,
        "tally": count_audit_results(batch),
        "job": job,
        "own_job": job and (request.user.is_admin or job.created_by_id == request.user.pk),
        "summary": summary,
        "removed": summary.removed.items(),
        "samples": [
            (repair, audits[repair.bundle.digest], diff_files(repair.base.files, repair.bundle.files))
            for repair in samples.order_by("row")
            if repair.bundle
        ],
        "left": skipped_repairs,
        **query,
        "offers": offers,
        "next_offered_start": next_offered_start,
        "next_start": next_start,
    }
    return render(request, "review/fixes/repairs/repairs.html", context)


@page_view(Role.REVIEWER, "POST")
def accept_repairs(request: Request, name: str) -> HttpResponse:
    batch, values = get_batch(request.user, name), clean_form(AcceptForm(request.POST))
    rows = [clean_form(RowForm({"row": row}))["row"] for row in request.POST.getlist("row")]
    selection = {values["selection"]: rows} if values["selection"] else {}
    actions.start_acceptance(batch, request.user, through=values["through"], **selection)
    return redirect("repairs", name)
