from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _

from annotator.batches.access import get_batch
from annotator.batches.models import Batch
from mathvet.jobs.actions import list_jobs
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from sandbox.verifiers.audit.jobs import audit_batch, start_audit
from sandbox.verifiers.audit.report import (
    FILTERS,
    INFERRED,
    OUT_OF_DATE,
    count_audit_results,
    filter_tasks,
    paginate_tasks,
)
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.tasks.models import Task

PAGE_SIZE = 50


class TaskQuery(forms.Form):
    show = forms.ChoiceField(label=_("Finding"), choices=[(name, name) for name in FILTERS], required=False)
    start = forms.IntegerField(label=_("Row"), min_value=0, max_value=2**31 - 1, required=False)


@page_view(Role.REVIEWER)
def show_report(request: Request, name: str) -> HttpResponse:
    batch, query = get_batch(request.user, name), clean_form(TaskQuery(request.GET))
    filter_name, context = query["show"], _build_summary_context(request, batch)
    tasks, next_start = paginate_tasks(filter_tasks(batch, filter_name), query["start"] or 0, PAGE_SIZE)
    context |= query | {"tasks": tasks, "next_start": next_start}
    if filter_name == OUT_OF_DATE:
        context["shown_label"] = _("Out of date")
    elif filter_name == INFERRED:
        context["shown_label"] = _("Partly inferred")
    elif filter_name:
        context["shown_label"] = (
            Task.State(filter_name) if filter_name in Task.State.values else Finding(filter_name)
        ).label
    return render(request, "sandbox/verifiers/audit/report.html", context)


@page_view(Role.REVIEWER)
def show_batch_panel(request: Request, name: str) -> HttpResponse:
    context = _build_summary_context(request, get_batch(request.user, name))
    return render(request, "sandbox/verifiers/audit/panel.html", context) if context["tally"].total else HttpResponse()


@page_view(Role.REVIEWER, "POST")
def start_batch_audit(request: Request, name: str) -> HttpResponse:
    start_audit(get_batch(request.user, name), request.user, again="again" in request.POST)
    return redirect("audit", name)


def _build_summary_context(request: Request, batch: Batch) -> dict[str, Any]:
    job = list_jobs(audit_batch, batch).defer("result").first()
    # Only whoever started a job, or an admin, can follow and cancel it.
    can_manage_job = job and (request.user.is_admin or job.created_by_id == request.user.pk)
    return {"batch": batch, "tally": count_audit_results(batch), "job": job, "own_job": can_manage_job}
