"""A set of items that a reviewer chose by filters or by id, for a review queue or a bulk action."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from rest_framework import serializers

from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.labelling.visibility import reveal_labels
from mathvet.accounts.models import User
from mathvet.errors import UserError
from mathvet.web.forms import clean_form
from review.items.browser.filters import (
    DISPLAY_OPTIONS,
    MAX_ITEM_ID,
    VOTE_FILTERS,
    ItemFilterForm,
    filter_items,
    get_pair_side,
    has_label_revealing_filter,
)

MAX_SELECTION_SIZE = 10_000
# The counts of a selection of up to this many items are treated as revealing their labels.
_MAX_IDENTIFIABLE_COUNT = 50


@dataclass(frozen=True)
class Selection:
    user: User
    batch: Batch
    form: ItemFilterForm
    filters: dict[str, Any]

    @property
    def field_names(self) -> list[str]:
        """The filters that are set."""
        return [name for name, value in self.filters.items() if value and name not in DISPLAY_OPTIONS]

    @property
    def query_string(self) -> str:
        return urlencode({name: self.form.data[name] for name in self.field_names})

    @property
    def list_url(self) -> str:
        """The URL of the list that the items were selected from."""
        query_string = urlencode({name: self.form.data[name] for name in self.field_names if name != "ids"})
        return f"{reverse('items', args=[self.batch.name])}?{query_string}"

    def describe_filters(self) -> list[str]:
        """Return one phrase for each filter that is set."""
        return [self._describe_filter(name) for name in self.field_names if name not in ("side", "value")]

    def _describe_filter(self, name: str) -> str:
        field, value = self.form.fields[name], self.filters[name]
        if name == "ids":
            return _("Ticked items: %(count)d") % {"count": len(value)}
        if name == "column":
            return f"{value}: {self.filters['value'] or _('No value')}"
        if name == "pair":
            side = get_pair_side(self.filters)
            label_names = [side.get_label_name(code) if code in side.codes else code for code in value.split(",")]
            return f"{_(side.texts.title)}: {' / '.join(label_names)}"
        if value is True:
            return str(field.label)
        choices = dict(getattr(field, "choices", [])) if isinstance(value, str) else {}
        return f"{field.label}: {choices.get(value, value)}"

    def get_items(self) -> QuerySet[Item]:
        return filter_items(self.user, self.batch, self.filters)

    def list_ids(self) -> list[int]:
        """Return the ids of the items, for a caller that reports counts of them."""
        item_ids = list(self.get_items().values_list("pk", flat=True))
        self._record_counted_items(item_ids)
        return item_ids

    def record_count_disclosure(self) -> None:
        """Call before showing a count of the items, or of some of them."""
        self._record_counted_items(list(self.get_items().values_list("pk", flat=True)[: _MAX_IDENTIFIABLE_COUNT + 1]))

    def _record_counted_items(self, item_ids: list[int]) -> None:
        if len(item_ids) > _MAX_IDENTIFIABLE_COUNT:
            return
        record_search_disclosure(self.user, self.batch, self.filters)
        items = Item.objects.filter(pk__in=item_ids).only("batch", "row")
        is_revealing = has_label_revealing_filter(self.filters)
        reveal_labels(self.user, items if is_revealing else items.exclude(status=Item.Status.OPEN))


def record_search_disclosure(user: User, batch: Batch, filters: dict[str, Any]) -> None:
    """If `q` or `ids` isolates a few items and `filters` also tests their labels, record that the reviewer `user` has
    seen those labels. An item that does not match reveals its labels too, by elimination.
    """
    search_filters = {name: filters[name] for name in ("q", "ids")}
    if not (user.is_reviewer and any(search_filters.values()) and has_label_revealing_filter(filters)):
        return
    searched_items = filter_items(user, batch, clean_form(ItemFilterForm({})) | search_filters)
    item_ids = list(searched_items.values_list("pk", flat=True)[: _MAX_IDENTIFIABLE_COUNT + 1])
    if len(item_ids) <= _MAX_IDENTIFIABLE_COUNT:
        has_labels = ~Q(status=Item.Status.OPEN)
        if any(filters[name] for name in VOTE_FILTERS):
            has_labels |= ~Q(pattern="")
        reveal_labels(user, Item.objects.filter(has_labels, pk__in=item_ids).only("batch", "row"))


def parse_selection(user: User, batch: Batch, data: Mapping[str, Any]) -> Selection:
    """Return the selection that `data`, the item browser's query parameters, describes."""
    form = ItemFilterForm(data)
    return Selection(user, batch, form, clean_form(form))


class SelectionSerializer(serializers.Serializer):
    items = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_ITEM_ID),
        max_length=MAX_SELECTION_SIZE,
        required=False,
        help_text="Item ids. With `filters` too, the items must match both.",
    )
    filters = serializers.DictField(
        required=False, help_text="The parameters of `GET batches/{name}/items/`. `{}` selects the whole batch."
    )


def build_api_selection(user: User, batch: Batch, fields: Mapping[str, Any]) -> Selection:
    """Return the selection that the validated `fields` of a SelectionSerializer describe."""
    data = fields.get("filters", {})
    known_names = [name for name in ItemFilterForm.base_fields if name not in DISPLAY_OPTIONS]
    for name, value in data.items():
        if name not in known_names or not isinstance(value, str | int):
            message = _("filters: “%(name)s” is not a filter with one text, number or boolean. Filters: %(names)s.")
            raise UserError(message % {"name": name, "names": ", ".join(known_names)})
    selection = parse_selection(user, batch, data)
    if "items" in fields:
        filter_ids = selection.filters["ids"]
        selection.filters["ids"] = [pk for pk in fields["items"] if filter_ids is None or pk in filter_ids]
    return selection
