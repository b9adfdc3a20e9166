"""The item browser's query-string filters, and the querysets that they select for a user."""

import re
from collections.abc import Iterable
from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce
from django.utils.text import format_lazy
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from annotator.batches.access import gets_hidden_checks
from annotator.batches.models import Batch
from annotator.flags.queries import build_flag_filter
from annotator.items.counts import count_batch
from annotator.items.models import Item
from annotator.items.pagination import MAX_ROW
from annotator.items.patterns import from_pattern, has_disagreement
from annotator.items.queries import build_basis_query, build_fate_query, build_status_query
from annotator.labelling.models import Serving, Vote
from annotator.labelling.visibility import (
    exclude_votable_items,
)
from annotator.taxonomy import PRIMARY_SIDE, SIDE_COLUMNS, SIDES, Side, list_batch_sides
from mathvet.accounts.models import User
from mathvet.db.frozen import escape_text
from mathvet.errors import ForbiddenError
from review.reports.trends.comparison import FacetValue
from sandbox.evidence.results import Flag
from sandbox.verifiers.probing.findings import Finding

_ANY_CHOICE = ("", _("Any"))
# An item that matches one of these filters reveals information about its labels. A source column may hold labels.
VOTE_FILTERS = ("disagreement", "pair", "vote", "other_vote")
_LABEL_REVEALING_FILTERS = (*SIDE_COLUMNS, *VOTE_FILTERS, "basis", "column")
_SEARCH_TERM = re.compile(r'["“]([^"“”]+)["”]|(\S+)')
DISPLAY_OPTIONS = ("start", "labels")  # fields that do not change which items match
MAX_ITEM_ID = 2**63 - 1
MAX_URL_IDS = 300  # more would exceed the length that servers allow for a URL


def _build_label_field(side: Side) -> forms.ChoiceField:
    choices = [_ANY_CHOICE, *((label.code, _(label.name)) for label in side.labels)]
    title = format_lazy("{} · {}", _("Verdict"), _(side.texts.title))
    return forms.ChoiceField(label=title, choices=choices, required=False)


def _list_vote_choices(sides: Iterable[Side] = SIDES.values()) -> list[tuple[str, Any]]:
    return [
        _ANY_CHOICE,
        *(
            (f"{side.name}.{code}", f"{gettext(side.texts.title)}: {side.get_label_name(code)}")
            for side in sides
            for code in side.codes
        ),
    ]


class ItemFilterForm(forms.Form):
    q = forms.CharField(label=_("Search"), max_length=500, required=False, widget=forms.SearchInput({"data-key": "/"}))
    status = forms.ChoiceField(
        label=_("Status"),
        choices=[_ANY_CHOICE, *Item.Status.choices, *Item.Fate.choices, ("gold", _("Gold"))],
        required=False,
    )
    basis = forms.ChoiceField(label=_("Verdict from"), choices=[_ANY_CHOICE, *Item.Basis.choices], required=False)
    vote = forms.ChoiceField(label=_("A vote says"), choices=_list_vote_choices, required=False)
    other_vote = forms.ChoiceField(label=_("Another vote says"), choices=_list_vote_choices, required=False)
    column = forms.CharField(label=_("Source column"), strip=False, required=False, widget=forms.Select)
    value = forms.CharField(
        label=_("Value"), strip=False, required=False, widget=forms.TextInput({"list": "column-values"})
    )
    ids = forms.RegexField(r"\A[0-9]{1,18}(,[0-9]{1,18})*\Z", label="ids", required=False, widget=forms.HiddenInput)
    annotator = forms.ModelChoiceField(User.objects.all(), label=_("Annotator"), empty_label=_("Any"), required=False)
    finding = forms.ChoiceField(
        label=_("Finding"),
        choices=lambda: [_ANY_CHOICE, *((choice.value, choice.label) for choice in Finding)],
        required=False,
    )
    evidence = forms.ChoiceField(
        label=_("Evidence"),
        choices=lambda: [_ANY_CHOICE, *((choice.value, choice.label) for choice in Flag)],
        required=False,
    )
    disagreement = forms.BooleanField(label=_("Votes disagree"), required=False)
    original = forms.BooleanField(label=_("As imported"), required=False)
    labels = forms.BooleanField(label=_("Show all labels"), required=False)
    side = forms.ChoiceField(choices=[(name, name) for name in SIDES], required=False, widget=forms.HiddenInput)
    pair = forms.RegexField(r"\A[a-z_]+,[a-z_]+\Z", required=False, widget=forms.HiddenInput)
    start = forms.IntegerField(label=_("Row"), min_value=0, max_value=MAX_ROW, required=False)

    def clean_ids(self) -> list[int] | None:
        return [int(item_id) for item_id in self.cleaned_data["ids"].split(",")] if self.cleaned_data["ids"] else None

    def clean_value(self) -> str:
        if self.cleaned_data["value"] and not self.cleaned_data.get("column"):
            raise forms.ValidationError(gettext("Choose a source column for this value."))
        return self.cleaned_data["value"]

    def list_allowed_fields(self, user: User, batch: Batch, columns: Iterable[str]) -> list[forms.BoundField]:
        """Return the fields of the validated form that the page shows. `columns` are the source columns to offer."""
        names = ["q", *(side.column for side in list_batch_sides(batch))]
        for name in ("vote", "other_vote"):
            self.fields[name].widget.choices = _list_vote_choices(list_batch_sides(batch))
            names.append(name)
        if user.is_reviewer:
            has_tasks = batch.has_tasks
            names += ["status", "basis", *["annotator"] * user.is_admin, *["finding"] * has_tasks, "evidence"]
            if columns := list(dict.fromkeys(filter(None, [*columns, self.cleaned_data["column"]]))):
                self.fields["column"].widget.choices = [_ANY_CHOICE, *((column, column) for column in columns)]
                names += ["column", "value"]
            names += ["disagreement", "original"]
        # Actions on "all that match" use this form, so it must hold every filter that is applied.
        names += [field.name for field in self.visible_fields() if self.cleaned_data[field.name]]
        return [self[name] for name in dict.fromkeys(names) if name not in DISPLAY_OPTIONS]


ItemFilterForm.base_fields.update({side.column: _build_label_field(side) for side in SIDES.values()})


def get_pair_side(filters: dict[str, Any]) -> Side:
    """Return the side whose labels the filter `pair` names."""
    return SIDES.get(filters["side"], PRIMARY_SIDE)


def has_label_revealing_filter(filters: dict[str, Any]) -> bool:
    """Return whether matching `filters` reveals labels. To a voter, even the status "settled"
    reveals the other votes.
    """
    return filters["status"] not in ("", Item.Status.OPEN) or any(
        filters[name] for name in (*_LABEL_REVEALING_FILTERS, "labels")
    )


def get_accessible_items(user: User, batch: Batch) -> QuerySet[Item]:
    """Return the items that `user` may list. An annotator gets only served items: the full list would reveal the gold
    items.
    """
    if user.is_reviewer:
        return batch.items
    servings = Serving.objects.filter(batch=batch, user=user, served_at__isnull=False)
    if gets_hidden_checks(user, batch):
        servings = servings.exclude(state=Serving.State.LEASED)
    return batch.items.filter(pk__in=servings.values("item"))


def filter_items(user: User, batch: Batch, filters: dict[str, Any]) -> QuerySet[Item]:
    _check_filter_permissions(user, batch, filters)
    items = get_accessible_items(user, batch)
    if not user.is_reviewer and has_label_revealing_filter(filters):
        items = exclude_votable_items(user, items)
    items = items.filter(**{name: filters[name] for name in SIDE_COLUMNS if filters[name]})
    if filters["status"]:
        items = items.filter(_build_status_filter(filters["status"], as_imported=filters["original"]))
    if filters["original"] or filters["pair"]:
        items = items.filter(version=0)
    if filters["disagreement"] or filters["pair"]:
        items = items.filter(pattern__in=_get_matching_patterns(batch, filters))
    if filters["basis"]:
        as_imported = filters["original"]
        items = items.filter(build_basis_query(filters["basis"], as_imported=as_imported).to_filter())
    if filters["annotator"] or filters["vote"] or filters["other_vote"]:
        items = items.filter(_build_vote_filter(filters))
    if filters["column"]:
        items = items.alias(column_value=Coalesce(FacetValue(filters["column"]), Value(""), output_field=TextField()))
        items = items.filter(column_value=filters["value"])
    if filters["ids"] is not None:
        items = items.filter(pk__in=filters["ids"])
    for flag_code in filter(None, [filters["finding"], filters["evidence"]]):
        items = items.filter(build_flag_filter(batch, flag_code))
        if not filters["original"] and filters["status"] != Item.Fate.FIXED:
            items = items.exclude(fate=Item.Fate.FIXED)
    if filters["q"]:
        items = items.filter(_build_search_filter(filters["q"], match_ids=not gets_hidden_checks(user, batch)))
    return items


def _build_vote_filter(filters: dict[str, Any]) -> Exists:
    """Match items with a vote that has `annotator` and the label `vote`, and a second vote with `other_vote`."""
    votes = Vote.objects.filter(item=OuterRef("pk"))
    if filters["annotator"]:
        votes = votes.filter(annotator=filters["annotator"])
    if filters["vote"]:
        votes = votes.filter(_build_vote_label_filter(filters["vote"]))
    if filters["other_vote"]:
        other_votes = Vote.objects.filter(_build_vote_label_filter(filters["other_vote"]), item=OuterRef("item"))
        is_first_vote_named = filters["annotator"] or filters["vote"]
        votes = votes.filter(Exists(other_votes.exclude(pk=OuterRef("pk")) if is_first_vote_named else other_votes))
    return Exists(votes)


def _build_vote_label_filter(label_name: str) -> Q:
    side_name, code = label_name.split(".")
    return Q((SIDES[side_name].column, code), kind__in=[*Vote.SEATED, Vote.Kind.EXTRA])


def _build_status_filter(status: str, *, as_imported: bool) -> Q:
    if status == "gold":
        return Q(gold=True)
    is_fate = status in Item.Fate.values
    return (build_fate_query(status) if is_fate else build_status_query(status, as_imported=as_imported)).to_filter()


def _check_filter_permissions(user: User, batch: Batch, filters: dict[str, Any]) -> None:
    if filters["annotator"] not in (None, user) and not user.is_admin:
        raise ForbiddenError(gettext("Only an admin can filter by another person's votes."))
    has_reviewer_filter = any(filters[name] for name in ("status", "basis", "column", "ids"))
    if not user.is_reviewer and (has_reviewer_filter or (filters["evidence"] and not batch.show_evidence)):
        raise ForbiddenError(gettext("Only a reviewer can filter by that."))


def _get_matching_patterns(batch: Batch, filters: dict[str, Any]) -> set[str]:
    patterns = {group.pattern for group in count_batch(batch).groups}
    if filters["disagreement"]:
        patterns = set(filter(has_disagreement, patterns))
    if filters["pair"]:
        pair, side = filters["pair"].split(","), get_pair_side(filters)
        labels_by_pattern = {pattern: [vote.get_code(side) for vote in from_pattern(pattern)] for pattern in patterns}
        return {
            pattern
            for pattern in patterns
            if all(labels_by_pattern[pattern].count(code) >= pair.count(code) for code in pair)
        }
    return patterns


def _build_search_filter(text: str, *, match_ids: bool) -> Q:
    """Return a filter for the items that contain each word or quoted phrase of `text`, in any order.

    `match_ids` adds the source id, and "#12" for row 12.
    """
    if match_ids and text[0] == "#" and text[1:].isdecimal() and len(text) < 11:
        return Q(row=int(text[1:]))
    field_names = ("question", "answer", "reference_answer", *["source_id"] * match_ids)
    terms = dict.fromkeys(escape_text(phrase or word) for phrase, word in _SEARCH_TERM.findall(text))
    return Q(*(Q(*((f"content__{name}__icontains", term) for name in field_names), _connector=Q.OR) for term in terms))
