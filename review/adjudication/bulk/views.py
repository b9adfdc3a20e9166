"""The preview page of each bulk action. Its query string holds the selection, and its form applies the action."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _

from annotator.batches.access import get_batch
from annotator.batches.models import Batch
from annotator.items.models import Item
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from review.adjudication.bulk import actions
from review.adjudication.bulk.plans import Plan, plan_send_to_review
from review.items.browser.listing import build_rows, load_listed_items
from review.items.browser.selection import Selection, parse_selection

SAMPLE_SIZE = 8
LISTED_ACTION_COUNT = 5
RECENT_ACTION_AGE = timedelta(minutes=15)


@page_view(Role.REVIEWER, "GET POST")
def send_selection_to_review(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    selection = parse_selection(request.user, batch, request.GET)
    if request.method != "POST":
        return _render_selection_preview(
            request, batch, selection, plan_send_to_review(selection.list_ids()), "send_to_review"
        )
    revision = request.POST.get("revision", "")
    plan, _action = actions.send_selection_to_review(batch, selection.list_ids(), by=request.user, revision=revision)
    messages.success(request, _("Items sent to review: %d.") % len(plan.item_ids))
    return redirect(selection.list_url)


@page_view(Role.REVIEWER, "GET POST")
def accept_majority(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    selection = parse_selection(request.user, batch, request.GET)
    if request.method != "POST":
        plan = actions.preview_majority(batch, selection.list_ids(), request.user)
        return _render_selection_preview(request, batch, selection, plan, "accept_majority")
    revision = request.POST.get("revision", "")
    plan, _action = actions.accept_majority(batch, selection.list_ids(), by=request.user, revision=revision)
    messages.success(request, _("Items settled by their majority: %d.") % len(plan.item_ids))
    return redirect(selection.list_url)


def _render_selection_preview(
    request: Request, batch: Batch, selection: Selection, plan: Plan, template: str
) -> HttpResponse:
    return render_preview(
        request, batch, plan, template, selection.describe_filters(), selection.list_url, selection.filters
    )


def render_preview(
    request: Request,
    batch: Batch,
    plan: Plan,
    template: str,
    descriptions: list[str],
    cancel_url: str,
    filters: dict[str, Any],
) -> HttpResponse:
    """Render `plan` with a form that posts its revision to the same URL. `descriptions` say what was selected."""
    if batch.state == Batch.State.ARCHIVED:
        return render(request, "review/adjudication/archived.html", {"batch": batch})
    sample = load_listed_items(Item.objects.filter(pk__in=plan.item_ids[:SAMPLE_SIZE])).order_by("row")
    context = {
        "batch": batch,
        "descriptions": descriptions,
        "cancel_url": cancel_url,
        "plan": plan,
        "item_count": len(plan.item_ids),
        "selected_count": len(plan.item_ids) + plan.skipped.total(),
        "skipped": plan.skipped.most_common(),
        "losses": plan.losses.most_common(),
        "lines": build_rows(request.user, list(sample), filters),
    }
    return render(request, f"review/adjudication/bulk/{template}.html", context)


@page_view(Role.REVIEWER)
def show_undo_panel(request: Request, name: str) -> HttpResponse:
    """Render the latest bulk actions that are not undone. The query string holds the list's filters."""
    batch = get_batch(request.user, name)
    undoable_actions = batch.bulk_actions.filter(restored_count=None).select_related("actor").order_by("-pk")
    bulk_actions = list(undoable_actions[:LISTED_ACTION_COUNT])
    if not bulk_actions or batch.state == Batch.State.ARCHIVED:
        return HttpResponse()
    is_recent = timezone.now() - bulk_actions[0].created_at < RECENT_ACTION_AGE
    context = {"batch": batch, "bulk_actions": bulk_actions, "is_recent": is_recent}
    return render(request, "review/adjudication/bulk/undo_panel.html", context)


@page_view(Role.REVIEWER, "POST")
def undo_bulk_action(request: Request, name: str, bulk_action_id: int) -> HttpResponse:
    batch = get_batch(request.user, name)
    selection = parse_selection(request.user, batch, request.GET)
    action = actions.undo_bulk_action(batch, bulk_action_id, by=request.user)
    counts = {"restored": action.restored_count, "changed": action.item_count - (action.restored_count or 0)}
    if counts["changed"]:
        message = _("Items restored: %(restored)d. Changed since, and left as they are: %(changed)d.")
    else:
        message = _("Items restored: %(restored)d.")
    messages.success(request, message % counts)
    return redirect(selection.list_url)
