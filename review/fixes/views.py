"""The fix queue and the fix page, which is an editor for the author and a review page for other users."""

from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect

from annotator.batches.access import get_batch
from annotator.batches.models import Batch
from annotator.items import lifecycle
from annotator.items.access import get_item
from annotator.labelling.visibility import Access, can_request_labels, reveal_labels
from annotator.taxonomy import FAULTS
from mathvet.accounts.models import User
from mathvet.errors import ConflictError
from mathvet.jobs.actions import wait_for_job
from mathvet.revisions import RevisionConflictError
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from review.fixes import drafts, queue, reviews
from review.fixes.access import check_can_fix, get_fix
from review.fixes.checks import get_check_results, start_checks, wait_for_evidence
from review.fixes.context import build_draft_context, get_wrong_step, list_item_notes
from review.fixes.forms import EditorFields, QueueForm, parse_revision
from review.fixes.funnel import FUNNEL_STAGES, count_funnel_stages
from review.fixes.models import Fix
from review.fixes.transitions import add_comment
from review.fixes.versions import get_current_version
from sandbox.evidence.actions import warm_up_checker
from sandbox.verifiers.tasks.models import Task

PAGE_SIZE = 25
JOB_WAIT_TIMEOUT_SECONDS = 2


@page_view(Role.ANNOTATOR)
def list_fixes(request: Request, name: str) -> HttpResponse:
    user, batch, query = request.user, get_batch(request.user, name), clean_form(QueueForm(request.GET))
    context: dict[str, Any] = {"batch": batch, **query, "waiting": queue.count_pending_fixes(user, batch)}
    start = query["start"] or 0
    if query["show"]:
        context["fixes"], context["next_start"] = queue.get_fixes_page(user, batch, query["show"], start, PAGE_SIZE)
        return render(request, "review/fixes/list.html", context)
    counts = queue.count_by_error_type(batch) if user.is_reviewer else None
    types = [key for key in ["", *FAULTS, queue.FAULTY_TASK] if counts is None or counts[key]]
    context["types"] = [(key, queue.get_error_type_name(key), counts and counts[key]) for key in types]
    items, context["next_start"] = queue.get_queue_page(user, batch, query["type"], start, PAGE_SIZE)
    tasks = {
        task.row: task for task in Task.objects.select_audit().filter(batch=batch, row__in=[item.row for item in items])
    }
    proposed = set(Fix.objects.filter(item__in=items).values_list("item", "state"))
    context["lines"] = [(item, tasks.get(item.row), (item.pk, Fix.State.PROPOSED) in proposed) for item in items]
    return render(request, "review/fixes/queue.html", context)


@page_view(Role.ANNOTATOR, "POST")
def claim_next_item(request: Request, name: str) -> HttpResponse:
    return redirect(_claim_next_fix_url(request, get_batch(request.user, name)))


def _claim_next_fix_url(request: Request, batch: Batch) -> str:
    query = clean_form(QueueForm(request.POST))
    after_row = -1 if query["start"] is None else query["start"]
    fix = queue.claim_next_item(batch, request.user, query["type"], after_row=after_row)
    if fix is None:
        messages.info(request, _("No other item is waiting for a fix."))
        return reverse("fixes", args=[batch.name])
    return f"{fix.get_absolute_url()}?{urlencode({'type': query['type'], 'start': fix.item.row})}"


@page_view(Role.REVIEWER)
def show_funnel_panel(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    row_counts = count_funnel_stages(batch)
    stages = [
        (stage, FUNNEL_STAGES[stage], row_count, row_count / (batch.size or 1))
        for stage, row_count in row_counts.items()
    ]
    has_faults = any(row_counts[stage] for stage in ("faulty", "fixed", "dropped"))
    return render(request, "review/fixes/funnel.html", {"batch": batch, "stages": stages, "has_faults": has_faults})


@page_view(Role.ANNOTATOR, "GET POST")
def open_editor(request: Request, item_id: int) -> HttpResponse:
    """POST starts a draft, which forfeits the vote. GET changes nothing: it opens an existing draft or offers one."""
    item = get_item(request.user, item_id)
    check_can_fix(request.user, item)
    current_item = get_current_version(item)
    if request.method == "POST":
        return redirect(drafts.start_fix(current_item, request.user))
    if fix := drafts.get_active_fix(current_item, request.user):
        return redirect(fix)
    if current_item.fate or item.batch.state == Batch.State.ARCHIVED:
        return redirect(current_item)
    return render(request, "review/fixes/start.html", {"batch": item.batch, "item": item})


@page_view(Role.ANNOTATOR)
def show_fix(request: Request, fix_id: int) -> HttpResponse:
    fix = get_fix(request.user, fix_id)
    is_archived = fix.batch.state == Batch.State.ARCHIVED
    is_editable = fix.is_active and not fix.drops and fix.author in (None, request.user) and not is_archived
    is_editing = is_editable and (fix.state != Fix.State.PROPOSED or "edit" in request.GET)
    context = build_draft_context(fix, EditorFields.from_fix(fix)) | {
        "theirs": is_editable,
        "item_revision": lifecycle.get_revision(fix.item) if request.user.is_reviewer else "",
        "may_accept": fix.state == Fix.State.PROPOSED and reviews.can_accept_fix(fix, request.user),
        "comments": fix.comments.select_related("author"),
        "query": clean_form(QueueForm(request.GET)),
    }
    if not fix.is_bulk_repair or reveal_labels(request.user, [fix.item], Access.BROWSE):
        context |= {
            "labels": fix.item.labels,
            "notes": list_item_notes(fix.item),
            "wrong_step": get_wrong_step(fix.item),
        }
    if not is_editable:
        context |= _build_resume_context(fix, request.user)
    if is_editing and fix.fixed_text.answer and fix.fixed_text.reference_answer:
        warm_up_checker()
    return render(request, f"review/fixes/{'editor' if is_editing else 'fix'}.html", context)


def _build_resume_context(fix: Fix, user: User) -> dict[str, Any]:
    """Return the fix that `user` has under way on the current version, or whether they can start one from `fix`."""
    if fix.drops or fix.state == Fix.State.ACCEPTED or fix.batch.state == Batch.State.ARCHIVED:
        return {}
    current_item = get_current_version(fix.item)
    if (own_fix := drafts.get_active_fix(current_item, user)) and not own_fix.is_empty:
        return {"own_fix": own_fix}
    forfeits_vote = not can_request_labels(user, current_item)
    return {
        "can_resume": not (current_item.fate or (forfeits_vote and current_item.gold)),
        "forfeits_vote": forfeits_vote,
    }


def _save_posted_edit(request: Request, fix: Fix) -> Fix:
    edit = EditorFields.from_fix(fix).parse_edit(request.POST)
    if edit is None:
        return fix
    revision = parse_revision(request.POST, fix)
    edit = replace(edit, task_digest=revision.task_digest)
    return drafts.edit_fix(
        fix, request.user, edit, revision=revision.number, save_id=revision.save_id, allow_stale=True
    )


@page_view(Role.ANNOTATOR, "POST")
def save_fix(request: Request, fix_id: int) -> HttpResponse:
    """Save the posted edit. Respond with the preview and with the stored value of every field."""
    fix = _save_posted_edit(request, get_fix(request.user, fix_id))
    if "check" in request.POST and (job := start_checks(fix, request.user)):
        wait_for_job(job, JOB_WAIT_TIMEOUT_SECONDS)
    return render(request, "review/fixes/saved.html", build_draft_context(fix, EditorFields.from_fix(fix)))


@page_view(Role.ANNOTATOR, "GET POST")
def show_checks(request: Request, fix_id: int) -> HttpResponse:
    fix = get_fix(request.user, fix_id)
    if request.method == "POST" and (job := start_checks(fix, request.user)):
        wait_for_job(job, JOB_WAIT_TIMEOUT_SECONDS)
    # load the job before the results, so that they are included if it finishes in between
    elif fix.checking:
        wait_for_job(fix.checking, 0.3)
    return render(request, "review/fixes/draft.html#checks", {"fix": fix, "checks": get_check_results(fix)})


@page_view(Role.ANNOTATOR, "POST")
def propose_fix(request: Request, fix_id: int) -> HttpResponse:
    stored_fix = get_fix(request.user, fix_id)
    fix = _save_posted_edit(request, stored_fix)
    revision = parse_revision(request.POST, fix).number if fix.revision == stored_fix.revision else fix.revision
    fix = drafts.propose_fix(fix, request.user, revision=revision)
    messages.success(request, _("Your fix to %(item)s is with the reviewers.") % {"item": fix.item})
    from_queue = request.POST.get("start")
    return HttpResponseClientRedirect(_claim_next_fix_url(request, fix.batch) if from_queue else fix.get_absolute_url())


@page_view(Role.ANNOTATOR, "POST")
def drop_item(request: Request, item_id: int) -> HttpResponse:
    item, reason = get_item(request.user, item_id), request.POST.get("reason", "")
    fix = reviews.drop_item(item, request.user, reason, revision=request.POST.get("revision"))
    from_queue = request.POST.get("start")
    return HttpResponseClientRedirect(_claim_next_fix_url(request, fix.batch) if from_queue else fix.get_absolute_url())


def _redirect_to_next_proposal(request: Request, fix: Fix, message: str) -> HttpResponse:
    messages.success(request, message % {"item": fix.item})
    return HttpResponseClientRedirect(
        (queue.get_reviewable_proposals(request.user, fix.batch).first() or fix).get_absolute_url()
    )


@page_view(Role.REVIEWER, "POST")
def accept_fix(request: Request, fix_id: int) -> HttpResponse:
    fix, reason = get_fix(request.user, fix_id), request.POST.get("words", "")
    wait_for_evidence(fix, request.user)
    try:
        fix = reviews.accept_fix(fix, request.user, reason=reason, revision=parse_revision(request.POST, fix).number)
    except RevisionConflictError as error:  # the page must not offer to accept a revision that it has not shown
        raise ConflictError(str(error)) from error
    return _redirect_to_next_proposal(request, fix, _("The fix to %(item)s is accepted."))


@page_view(Role.REVIEWER, "POST")
def send_back_fix(request: Request, fix_id: int) -> HttpResponse:
    fix, comment = get_fix(request.user, fix_id), request.POST.get("words", "")
    fix = reviews.send_back_fix(fix, request.user, comment, revision=parse_revision(request.POST, fix).number)
    return _redirect_to_next_proposal(request, fix, _("The fix to %(item)s is sent back."))


@page_view(Role.REVIEWER, "POST")
def revert_fix(request: Request, fix_id: int) -> HttpResponse:
    fix, comment = get_fix(request.user, fix_id), request.POST.get("words", "")
    fix = reviews.revert_fix(fix, request.user, comment, revision=parse_revision(request.POST, fix).number)
    return HttpResponseClientRedirect(fix.get_absolute_url())


@page_view(Role.ANNOTATOR, "POST")
def create_comment(request: Request, fix_id: int) -> HttpResponse:
    comment = add_comment(get_fix(request.user, fix_id), request.user, request.POST.get("words", ""))
    return HttpResponseClientRedirect(comment.fix.get_absolute_url())


@page_view(Role.ANNOTATOR, "POST")
def discard_fix(request: Request, fix_id: int) -> HttpResponse:
    fix = get_fix(request.user, fix_id)
    fix = drafts.discard_fix(fix, request.user, revision=parse_revision(request.POST, fix).number)
    return HttpResponseClientRedirect(reverse("fixes", args=[fix.batch.name]))


@page_view(Role.ANNOTATOR, "POST")
def resume_fix(request: Request, fix_id: int) -> HttpResponse:
    fix = drafts.resume_fix(get_fix(request.user, fix_id), request.user, revision=request.POST.get("revision"))
    return HttpResponseClientRedirect(fix.get_absolute_url())
