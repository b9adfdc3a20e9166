from django.http import HttpResponse
from django.shortcuts import render

from annotator.batches.access import get_batch
from annotator.items.access import get_item
from mathvet.jobs.actions import list_jobs, wait_for_job
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from sandbox.evidence import actions
from sandbox.evidence.jobs import gather_batch_evidence
from sandbox.evidence.results import Flag
from sandbox.evidence.summary import summarize_evidence

JOB_WAIT_SECONDS = 3


@page_view(Role.REVIEWER, "GET POST")
def show_batch_panel(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    if request.method == "POST":
        actions.request_batch_evidence(batch, request.user, again="again" in request.POST)
    summary = summarize_evidence(batch)
    if not summary["answers"]:
        return HttpResponse()
    job = list_jobs(gather_batch_evidence, batch).first()
    context = {
        "batch": batch,
        "summary": summary,
        "flags": [(flag, summary["flags"][flag]) for flag in Flag],
        "job": job,
        "job_is_theirs": job and (request.user.is_admin or job.created_by_id == request.user.pk),
    }
    return render(request, "sandbox/evidence/batch_panel.html", context)


@page_view(Role.ANNOTATOR, "GET POST")
def show_item_panel(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    if request.method == "POST":
        wait_for_job(actions.request_item_evidence(item, request.user), JOB_WAIT_SECONDS)
    if not actions.can_view_evidence(request.user, item):
        return HttpResponse()
    if not actions.has_checkable_content(item.content.answer, item.content.reference_answer):
        return HttpResponse()
    # The job is read first: if it ends in between, the page still gets its result.
    job = actions.get_latest_item_job(item, request.user)
    context = {"item": item, "job": job, "evidence": actions.get_item_evidence(item)}
    if not context["evidence"] and item.content.reference_answer:
        actions.warm_up_checker()
    return render(request, "sandbox/evidence/item_panel.html", context)
