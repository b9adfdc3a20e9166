from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch
from review.exports.export_request import LICENCES, NO_LICENCE
from review.exports.formats import FORMATS


class ExportForm(forms.Form):
    """The options common to all exports, rendered by `review/exports/choices.html`."""

    format = forms.ChoiceField(label=_("Format"), choices=[(name, name) for name in FORMATS], initial="hf")
    licence = forms.ChoiceField(
        label=_("Licence"),
        choices=list(LICENCES.items()),
        initial=NO_LICENCE,
        required=False,
        help_text=_("Stated in the dataset card."),
    )
    formats = list(FORMATS.values())

    def clean_licence(self) -> str:
        return self.cleaned_data["licence"] or NO_LICENCE


class BatchExportForm(ExportForm):
    more_batches = forms.ModelMultipleChoiceField(Batch.objects.none(), label=_("Batches"), required=False)
    items = forms.RegexField(r"\A[0-9]{1,18}(,[0-9]{1,18})*\Z", label=_("Items"), required=False)

    def __init__(self, batch: Batch, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.other_batches = Batch.objects.exclude(pk=batch.pk).filter(size__gt=0).order_by("name")
        self.fields["more_batches"].queryset = self.other_batches  # type: ignore[attr-defined]

    def clean_items(self) -> list[int] | None:
        return [int(pk) for pk in self.cleaned_data["items"].split(",")] if self.cleaned_data["items"] else None


class PushForm(forms.Form):
    repository = forms.CharField(
        label=_("Dataset"), widget=forms.TextInput({"placeholder": "owner/name", "spellcheck": "false"})
    )
    token = forms.CharField(
        label=_("Token with write access"),
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text=_("It is forgotten when the push ends. Leave it empty to use the server's HF_TOKEN."),
    )
    public = forms.BooleanField(label=_("Public: anyone may download it"), required=False)
