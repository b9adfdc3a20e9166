"""The labelling page. Each action responds with the next item, so one request both stores a vote and advances."""

from typing import Any

from django.core.cache import cache
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from annotator.batches.access import get_batch
from annotator.batches.models import Batch, Member
from annotator.items.access import get_item
from annotator.items.counts import count_batch
from annotator.items.models import Item
from annotator.labelling.forms import parse_judgement
from annotator.labelling.gold import (
    check_can_vote,
    compute_gold_score,
    matches_gold,
    needs_qualification,
    reveal_qualification_labels,
)
from annotator.labelling.models import Serving, Vote
from annotator.labelling.serving import get_exported_row_count, get_previous_serving, serve_next_item
from annotator.labelling.submission import cast_vote, get_lock_reason, get_vote_revision, skip_item
from annotator.taxonomy import CORRECT, PRIMARY_SIDE
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, ForbiddenError, NotFoundError
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.views import is_htmx

PageContext = dict[str, Any]


def _build_next_item_context(batch: Batch, user: User) -> PageContext:
    try:
        served = serve_next_item(batch.name, user)
    except (ConflictError, ForbiddenError) as error:  # shown instead of the next item: the preceding vote was stored
        return {"batch": batch, "stopped": str(error)}
    if served.content is None:
        return _build_empty_queue_context(served.batch, user)
    return {"batch": served.batch, "content": served.content, "qualifying": served.gold_kind == Vote.Kind.QUALIFICATION}


def _build_empty_queue_context(batch: Batch, user: User) -> PageContext:
    skipped = Serving.objects.filter(batch=batch, user=user, state=Serving.State.SKIPPED)
    return {
        "batch": batch,
        "skipped": skipped.order_by("-served_at")[:20],
        "has_exported": get_exported_row_count(batch, user) > 0,
        # In a small team, nobody may be left who can vote on these items.
        "open_count": count_batch(batch).open if user.is_reviewer else 0,
        "open_items_query": urlencode({"status": Item.Status.OPEN, "since": timezone.now().isoformat()}),
    }


def _build_previous_item_context(item: Item, user: User) -> PageContext:
    serving = item.servings.filter(user=user, served_at__isnull=False).first()
    if serving is None:
        raise NotFoundError(_("You were not served this item."))
    vote = item.votes.filter(annotator=user).first()
    lock_reason = get_lock_reason(item, serving, has_voted=vote is not None)
    try:
        check_can_vote(item.batch, item.batch.members.filter(user=user).first() or Member(), user)
    except ForbiddenError as error:
        lock_reason = str(error)
    return {"batch": item.batch, "content": item.content, "earlier": serving, "chosen": vote, "locked": lock_reason}


def _render_labelling_page(request: Request, context: PageContext) -> HttpResponse:
    template = "annotator/labelling/label.html#desk" if is_htmx(request) else "annotator/labelling/label.html"
    return render(request, template, {"revision": get_vote_revision(context.get("chosen")), **context})


@page_view(Role.ANNOTATOR)
def show_next_item(request: Request, name: str) -> HttpResponse:
    return _render_labelling_page(request, _build_next_item_context(get_batch(request.user, name), request.user))


@page_view(Role.ANNOTATOR, "GET POST")
def edit_vote(request: Request, item_id: int) -> HttpResponse:
    if request.method == "GET":
        return _render_labelling_page(
            request, _build_previous_item_context(get_item(request.user, item_id), request.user)
        )
    vote = cast_vote(item_id, request.user, *parse_judgement(request.POST), revision=request.POST.get("revision"))
    if (gold_labels := reveal_qualification_labels(vote, request.user)) and not matches_gold(vote.labels, gold_labels):
        return _render_labelling_page(request, _build_gold_mismatch_context(vote))
    context = _build_next_item_context(vote.item.batch, request.user)
    return _render_labelling_page(request, context | {"is_last_vote_extra": vote.kind == Vote.Kind.EXTRA})


def _build_gold_mismatch_context(vote: Vote) -> PageContext:
    gold_item = vote.item
    gold = gold_item.labels
    side = gold.find_differing_side(vote.labels) or PRIMARY_SIDE
    label = side.labels_by_code[gold.get_code(side) or CORRECT]
    return {
        "batch": gold_item.batch,
        "content": gold_item.content,
        "miss": {"vote": vote.labels, "gold": gold_item.labels, "label": label},
    }


@page_view(Role.ANNOTATOR, "POST")
def submit_skip(request: Request, item_id: int) -> HttpResponse:
    return _render_labelling_page(
        request,
        _build_next_item_context(skip_item(item_id, request.user, request.POST.get("reason", "")), request.user),
    )


@page_view(Role.ANNOTATOR)
def show_previous_item(request: Request, name: str) -> HttpResponse:
    before = request.GET.get("before", "")
    batch = get_batch(request.user, name)
    serving = get_previous_serving(batch, request.user, int(before[:18]) if before.isdecimal() else None)
    if serving is None:
        raise NotFoundError(_("There is no earlier item to go back to."))
    return _render_labelling_page(request, _build_previous_item_context(serving.item, request.user))


@page_view(Role.ANNOTATOR)
def show_progress(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    member = batch.members.filter(user=request.user).first() or Member()
    context: PageContext = {"batch": batch, "own_votes": batch.votes.filter(annotator=request.user).count()}
    if needs_qualification(batch, member, request.user):
        context["qualification"] = compute_gold_score(batch, request.user, Vote.Kind.QUALIFICATION)
    # Every annotator requests this frequently. Cache it for 1 s per 10,000 items: the staleness is not visible.
    counts: Any = cache.get_or_set(f"census-{batch.pk}", lambda: count_batch(batch), batch.size // 10_000)
    context["census"] = counts.redact_for_user(request.user)
    return render(request, "annotator/labelling/progress.html", context)
