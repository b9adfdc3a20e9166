from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from annotator.batches.access import get_batch
from annotator.batches.models import Batch
from annotator.labelling.gold import VOTES_PER_REPORT
from annotator.team import actions
from mathvet.accounts.models import User
from mathvet.errors import UserError
from mathvet.jobs.actions import wait_for_job
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from review.reports.annotators.overrulings import list_overrulings
from review.reports.annotators.records import build_annotator_record, list_annotator_records

_RECOUNT_TIMEOUT_SECONDS = 0.5


@page_view(Role.ANNOTATOR)
def list_annotators(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    if not request.user.is_reviewer:
        return _render_annotator_page(request, batch, request.user)
    records = list_annotator_records(batch)
    context = {
        "batch": batch,
        "records": records,
        "unchecked_users": [record.user for record in records if record.lacks_gold],
        "recounts": actions.list_unfinished_recounts(batch),
    }
    return render(request, "review/reports/annotators/team.html", context)


@page_view(Role.ANNOTATOR)
def show_annotator(request: Request, name: str, user_id: int) -> HttpResponse:
    batch = get_batch(request.user, name)
    return _render_annotator_page(request, batch, actions.get_visible_user(request.user, user_id))


def _render_annotator_page(request: Request, batch: Batch, annotator: User) -> HttpResponse:
    before = request.GET.get("before", "")
    redact_checks = not request.user.is_reviewer
    context = {
        "batch": batch,
        "record": build_annotator_record(batch, annotator, redact_checks=redact_checks),
        "votes_per_update": VOTES_PER_REPORT if redact_checks else None,
        "overruled": list_overrulings(
            batch, annotator, request.user, before=int(before[:18]) if before.isdecimal() else None
        ),
    }
    return render(request, "review/reports/annotators/person.html", context)


@page_view(Role.ADMIN, "POST")
def update_member_status(request: Request, name: str, user_id: int) -> HttpResponse:
    batch, annotator = get_batch(request.user, name), actions.get_visible_user(request.user, user_id)
    action = request.POST.get("action")
    if action in ("pause", "resume"):
        actions.set_paused(batch, annotator, action == "pause", by=request.user)
    elif action in ("set-aside", "bring-back"):
        recount_job = actions.set_votes_aside(batch, annotator, action == "set-aside", by=request.user)
        wait_for_job(recount_job, _RECOUNT_TIMEOUT_SECONDS)
    else:
        raise UserError(_("Choose whether to pause, resume, set aside or bring back."))
    return redirect("annotators", batch.name)
