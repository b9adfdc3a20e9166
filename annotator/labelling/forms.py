"""Parses labels from forms and API requests. The actions validate them against the item."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django import forms
from django.http import QueryDict
from rest_framework import serializers

from annotator.taxonomy import CORRECT, DETAILS, LABEL_COLUMNS, PRIMARY_SIDE, SIDES, Labels
from mathvet.web.forms import clean_form

_DETAIL_FORM_FIELDS: dict[type, Callable[..., forms.Field]] = {
    int: forms.IntegerField,
    bool: forms.BooleanField,
    str: partial(forms.CharField, empty_value=None),
}
_DETAIL_SERIALIZER_FIELDS: dict[type, Callable[..., serializers.Field]] = {
    int: serializers.IntegerField,
    bool: serializers.BooleanField,
    str: serializers.CharField,
}


class JudgementForm(forms.Form):
    note = forms.CharField(required=False)


JudgementForm.base_fields.update(
    {name: forms.CharField(required=False, empty_value=None) for name in SIDES}
    | {name: _DETAIL_FORM_FIELDS[detail.value_type](required=False) for name, detail in DETAILS.items()}
)


def parse_judgement(data: QueryDict) -> tuple[Labels, str]:
    fields = clean_form(JudgementForm(data))
    for side in SIDES.values():
        if fields[side.name] in (None, CORRECT):  # an unchecked box means False only beside an error label
            fields |= {detail.name: None for detail in side.details if detail.value_type is bool}
    return Labels._make(fields[name] for name in Labels._fields), fields["note"]


class JudgementSerializer(serializers.Serializer):
    note = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)

    def get_fields(self) -> dict[str, serializers.Field]:
        return dict(_iter_label_fields()) | super().get_fields()


def _iter_label_fields() -> Iterator[tuple[str, serializers.Field]]:
    optional: dict[str, Any] = {"default": None, "allow_null": True}
    for side in SIDES.values():
        options: dict[str, Any] = {} if side is PRIMARY_SIDE else optional | {"help_text": side.texts.not_applicable}
        yield side.name, serializers.ChoiceField(side.codes, source=side.column, **options)
        for detail in side.details:
            field_type = _DETAIL_SERIALIZER_FIELDS[detail.value_type]
            yield detail.name, field_type(help_text=detail.help_text or None, **optional)


def build_labels(fields: dict[str, Any]) -> Labels:
    return Labels._make(fields[column] for column in LABEL_COLUMNS)
