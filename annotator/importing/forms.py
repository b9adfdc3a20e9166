from django import forms
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import MAX_RATERS, Batch
from annotator.importing.models import LabelUse
from annotator.importing.readers.formats import FORMAT_TITLES
from annotator.taxonomy import SIDES


class FileForm(forms.Form):
    file = forms.FileField(
        label=_("File"),
        required=False,
        help_text=format_lazy(_("{formats}, compressed or not, or an archive of tasks."), formats=FORMAT_TITLES),
    )
    dataset = forms.CharField(
        label=_("Dataset"), required=False, max_length=200, widget=forms.TextInput({"placeholder": "openai/gsm8k"})
    )
    config = forms.CharField(label=_("Config"), required=False, max_length=200)
    split = forms.CharField(label=_("Split"), required=False, max_length=200)


class NewBatchForm(FileForm):
    name = forms.CharField(label=_("Name"), max_length=80, widget=forms.TextInput({"autofocus": True}))

    def clean_name(self) -> str:
        if Batch.objects.filter(name=self.cleaned_data["name"]).exists():
            raise forms.ValidationError(
                _("A batch has this name already. Choose another, or add the file to that one.")
            )
        return self.cleaned_data["name"]


class ReadOptionsForm(forms.Form):
    encoding = forms.CharField(
        label=_("Encoding"), required=False, max_length=40, help_text=_("If it is not detected: cp1252, gbk…")
    )
    sheet = forms.CharField(label=_("Sheet"), required=False, max_length=100, help_text=_("For a workbook."))


class ItemOptionsForm(ReadOptionsForm):
    raters = forms.IntegerField(label=_("Votes per item"), required=False, min_value=1, max_value=MAX_RATERS)
    labels = forms.ChoiceField(label=_("The file's own labels"), required=False, choices=LabelUse.choices)


MATCH_CHOICES = [
    ("", _("Its id if the items have ids, else its row")),
    ("id", _("Its id")),
    ("row", _("Its row, from 0")),
    ("index", _("Its position in the imported file, from 0")),
]
SIDE_CHOICES = [
    ("", _("Whichever the label belongs to")),
    *((name, _(side.texts.noun)) for name, side in SIDES.items()),
]


class VoteOptionsForm(ReadOptionsForm):
    match = forms.ChoiceField(label=_("An item is named by"), required=False, choices=MATCH_CHOICES)
    side = forms.ChoiceField(label=_("A single label column judges"), required=False, choices=SIDE_CHOICES)


class VotesForm(VoteOptionsForm):
    file = forms.FileField(label=_("File"), help_text=FORMAT_TITLES)
