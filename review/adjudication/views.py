"""The review page. Each action responds with the next item. The query string may name a selection to review."""

from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from annotator.batches.access import get_batch
from annotator.batches.models import Batch
from annotator.items.access import get_item
from annotator.items.models import Item
from annotator.labelling.forms import parse_judgement
from annotator.labelling.models import Serving
from annotator.labelling.visibility import (
    reveal_labels,
)
from mathvet.errors import UserError
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from mathvet.web.views import is_htmx
from review.decisions import actions
from review.decisions.vote_groups import compare_votes
from review.items.browser.selection import Selection, parse_selection


class ReopenLastForm(forms.Form):
    revision = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)


class QueueForm(forms.Form):
    since = forms.DateTimeField(required=False)


@dataclass(frozen=True)
class ReviewQueue:
    """The queue that a request's query string names. With no filter, `scope` is None."""

    batch: Batch
    selection: Selection
    scope: actions.QueueScope | None


def _parse_queue(request: Request, batch: Batch) -> ReviewQueue:
    selection, since = parse_selection(request.user, batch, request.GET), clean_form(QueueForm(request.GET))["since"]
    scope = actions.QueueScope(selection.get_items(), since) if selection.field_names else None
    return ReviewQueue(batch, selection, scope)


def _render_next_item(request: Request, queue: ReviewQueue, after: Item | None = None) -> HttpResponse:
    item = actions.claim_next_item(queue.batch, request.user, after=after, scope=queue.scope)
    return _render_review_page(request, queue, item)


def _render_review_page(request: Request, queue: ReviewQueue, item: Item | None) -> HttpResponse:
    batch = queue.batch
    context: dict[str, object] = {
        "batch": batch,
        "item": item,
        "selection": queue.scope and queue.selection,
        "query": f"?{request.GET.urlencode()}" if queue.scope else "",
        "last_decision_id": actions.get_last_decision_id(batch, request.user),
    }
    if item:
        skips = item.servings.exclude(skip_reason="").exclude(state=Serving.State.VOTED)
        context |= {
            "content": item.content,
            "revision": actions.get_page_revision(item),
            "comparison": compare_votes(batch, reveal_labels(request.user, [item])[item.pk].anonymous_votes),
            "skips": skips.values_list("skip_reason", flat=True),
            "chosen": item.decisions.order_by("id").last() if item.reason == Item.Reason.SENT_BACK else None,
        }
    elif queue.scope:
        context |= _count_unserved_items(request, queue, queue.scope)
    else:
        context["others"] = batch.item_set.filter(status=Item.Status.REVIEW, fate="").count()
    template = "review/adjudication/review.html"
    return render(request, f"{template}#desk" if is_htmx(request) else template, context)


def _count_unserved_items(request: Request, queue: ReviewQueue, scope: actions.QueueScope) -> dict[str, object]:
    """Return the counts that explain why the queue of `scope` is empty."""
    queue.selection.record_count_disclosure()
    decidable_count = actions.filter_decidable_items(queue.batch, request.user, scope.items).count()
    claimed_count = actions.get_reviewable_items(queue.batch, request.user, scope).count()
    return {
        "others": scope.items.filter(fate="").count() - decidable_count + claimed_count,
        "repeatable_count": decidable_count - claimed_count,
        "repeat_query": f"?{queue.selection.query_string}&{urlencode({'since': timezone.now().isoformat()})}",
    }


@page_view(Role.REVIEWER)
def show_review_page(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    if batch.state == Batch.State.ARCHIVED:
        return render(request, "review/adjudication/archived.html", {"batch": batch})
    return _render_next_item(request, _parse_queue(request, batch))


@page_view(Role.REVIEWER)
def show_queue_size(request: Request, name: str) -> HttpResponse:
    queue = _parse_queue(request, get_batch(request.user, name))
    if queue.scope:
        queue.selection.record_count_disclosure()
    size = actions.get_reviewable_items(queue.batch, request.user, queue.scope).count()
    return render(request, "review/adjudication/queue_size.html", {"size": size})


@page_view(Role.REVIEWER, "POST")
def submit_decision(request: Request, item_id: int) -> HttpResponse:
    """Store the decision. Respond with the next item or, if `stay` is posted, redirect to the item's page."""
    item = get_item(request.user, item_id)
    queue = _parse_queue(request, item.batch)
    labels, note = parse_judgement(request.POST)
    if "unresolved" in request.POST:
        labels = actions.UNRESOLVED
    elif not labels.is_judged:
        raise UserError(_("Choose a label for the question first."))
    actions.decide_shown_item(item, request.user, labels, note, revision=request.POST.get("revision"))
    if "stay" in request.POST:
        messages.success(request, _("Your decision is stored."))
        return redirect(item)
    return _render_next_item(request, queue, after=item)


@page_view(Role.REVIEWER, "POST")
def skip_item(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    return _render_next_item(request, _parse_queue(request, item.batch), after=item)


@page_view(Role.REVIEWER, "POST")
def reopen_last_decision(request: Request, name: str) -> HttpResponse:
    queue = _parse_queue(request, get_batch(request.user, name))
    actions.reopen_last_decision(queue.batch, request.user, **clean_form(ReopenLastForm(request.POST)))
    # Without `scope`: the reopened item is claimed, and may no longer match the selection.
    return _render_review_page(request, queue, actions.claim_next_item(queue.batch, request.user))
