"""The item browser and the item detail page."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect

from annotator.batches.access import get_batch
from annotator.items.access import get_item
from annotator.items.counts import count_batch
from annotator.items.models import Item
from annotator.items.queries import build_basis_query
from annotator.labelling.visibility import reveal_labels
from annotator.team.actions import set_gold
from mathvet.errors import UserError
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from mathvet.web.idempotency import get_idempotency_key
from mathvet.web.views import is_htmx
from review.exports.actions import start_export
from review.exports.forms import ExportForm
from review.fixes.access import list_bulk_repairs
from review.items.browser.filters import MAX_ITEM_ID, MAX_URL_IDS, get_pair_side
from review.items.browser.item_detail import (
    build_decision_context,
    build_history_context,
    build_labels_context,
    load_item_for_user,
)
from review.items.browser.listing import list_items
from review.items.browser.selection import parse_selection
from review.reports.trends.comparison import sample_column_values

PAGE_SIZE = 50
_URL_NAMES_BY_TARGET = {"queue": "review", "majority": "bulk-majority", "review": "bulk-review"}


@page_view(Role.ANNOTATOR)
def browse_items(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    selection = parse_selection(request.user, batch, request.GET)
    form, filters = selection.form, selection.filters
    context: dict[str, Any] = {
        "batch": batch,
        **filters,
        **list_items(request.user, batch, filters, PAGE_SIZE)._asdict(),
    }
    if is_htmx(request):
        return render(request, "review/items/browser/items.html#rows", context)
    side, is_reviewer = get_pair_side(filters), request.user.is_reviewer
    column_values = sample_column_values(batch) if is_reviewer else {}
    context |= {
        "fields": form.list_allowed_fields(request.user, batch, column_values),
        "column_values": column_values.items(),
        "selection": selection,
        "filtered": bool(selection.field_names),
        "pair_names": [side.get_label_name(code) for code in filters["pair"].split(",") if code in side.codes],
        "form": ExportForm(),
        "some_hidden": not filters["labels"]
        and (context["next_start"] is not None or not all(row.labels_shown for row in context["lines"])),
    }
    return render(request, "review/items/browser/items.html", context)


@page_view(Role.ANNOTATOR)
def count_items(request: Request, name: str) -> HttpResponse:
    """Render the number of matching items and, for a reviewer's unfiltered list, the verdicts by basis."""
    batch = get_batch(request.user, name)
    selection = parse_selection(request.user, batch, request.GET)
    if not request.user.is_reviewer:
        selection.filters["q"] = ""  # it could isolate one item, and so reveal its labels
    elif any(selection.filters[name] for name in ("q", "ids", "column")):
        selection.record_count_disclosure()
    context: dict[str, Any] = {"count": selection.get_items().count()}
    if request.user.is_reviewer and not selection.field_names:
        counts = count_batch(batch)
        context["batch"] = batch
        context["basis_counts"] = [(basis, counts.count(build_basis_query(basis))) for basis in Item.Basis]
    return render(request, "review/items/browser/match_count.html", context)


@page_view(Role.REVIEWER, "POST")
def act_on_selection(request: Request, name: str) -> HttpResponse:
    """Export the selection, or redirect to its review queue or to the preview of a bulk action.

    The selection is the ticked items or, with "everything", all that match the posted filters. Those are the current
    values of the filter form, applied or not.
    """
    batch = get_batch(request.user, name)
    selection = parse_selection(request.user, batch, request.POST)
    target = request.POST.get("target")
    selects_all = "everything" in request.POST or (target in ("queue", "majority") and "item" not in request.POST)
    item_ids = [] if selects_all else _parse_selected_ids(request)
    if "export" in request.POST:
        items = selection.get_items() if selects_all else batch.items.filter(pk__in=item_ids)
        options = clean_form(ExportForm(request.POST))
        start_export([batch], by=request.user, items=items, idempotency_key=get_idempotency_key(request), **options)
        return HttpResponseClientRedirect(reverse("exports", args=[name]))
    if target not in _URL_NAMES_BY_TARGET:
        raise UserError(_("Choose what to do with the selection."))
    if len(item_ids) > MAX_URL_IDS:
        raise UserError(_("Tick at most %(limit)d items, or use a filter and all that match.") % {"limit": MAX_URL_IDS})
    query_string = selection.query_string
    if item_ids:
        parameters = {"ids": ",".join(map(str, item_ids))}
        if target == "queue":
            parameters["since"] = timezone.now().isoformat()
        query_string = urlencode(parameters, safe=",") + (f"&{query_string}" if query_string else "")
    return HttpResponseClientRedirect(f"{reverse(_URL_NAMES_BY_TARGET[target], args=[name])}?{query_string}")


def _parse_selected_ids(request: Request) -> list[int]:
    try:
        ids = [
            forms.IntegerField(min_value=0, max_value=MAX_ITEM_ID).clean(value)
            for value in request.POST.getlist("item")
        ]
    except forms.ValidationError:
        ids = []
    if not ids:
        raise UserError(_("Tick some items first."))
    return ids


@page_view(Role.ANNOTATOR)
def show_item(request: Request, item_id: int) -> HttpResponse:
    user = request.user
    item, revealed, row_shown, revision = load_item_for_user(user, item_id)
    context = {
        "batch": item.batch,
        "item": item,
        "content": item.content,
        "labels_shown": bool(revealed),
        "revision": revision,
        "title": str(item) if row_shown else _("Item"),
        "own_vote": item.votes.filter(annotator=user).first(),
        "versions": item.versions if user.is_reviewer else [],
    }
    if revealed:
        context |= build_labels_context(revealed) | build_history_context(item, user)
        context |= build_decision_context(item, user)
    else:
        context["fixes"] = list_bulk_repairs(user, item)
    return render(request, "review/items/browser/item.html", context)


@page_view(Role.REVIEWER, "POST")
def reveal_item_labels(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    reveal_labels(request.user, [item])
    return redirect(item)


@page_view(Role.REVIEWER, "POST")
def update_gold_flag(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    set_gold(item, "on" in request.POST, by=request.user, revision=request.POST.get("revision"))
    return redirect(item)
