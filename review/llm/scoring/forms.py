from django import forms
from django.utils.translation import gettext_lazy as _

from annotator.items.pagination import MAX_ROW
from review.llm.scoring.models import MAX_MODEL_NAME_LENGTH
from review.llm.scoring.scoring_views import SCORING_VIEWS

_TASK_CHOICES = [(name, name) for name in SCORING_VIEWS]


class LeaderboardQueryForm(forms.Form):
    task = forms.ChoiceField(choices=_TASK_CHOICES, required=False)
    column = forms.CharField(required=False, strip=False)


class UploadForm(forms.Form):
    task = forms.ChoiceField(choices=_TASK_CHOICES, widget=forms.HiddenInput)
    upload = forms.FileField(
        label=_("File"),
        help_text=_("Each row has a result, a generated_text or a score, and names its item by row or item_id."),
    )
    model = forms.CharField(label=_("Name on the leaderboard"), max_length=MAX_MODEL_NAME_LENGTH)
    threshold = forms.FloatField(
        label=_("Threshold"),
        required=False,
        help_text=_("A score above it means correct. By default the middle of 0 to 1, or of 0 to 100."),
    )


class ReplacementForm(forms.Form):
    replace = forms.IntegerField(required=False)


class DisputeForm(forms.Form):
    task = forms.ChoiceField(choices=_TASK_CHOICES)
    least = forms.IntegerField(label=_("Models"), min_value=1, max_value=1000)


class CellQueryForm(forms.Form):
    verdict = forms.CharField(required=False, empty_value=None)
    predicted = forms.CharField(required=False, empty_value=None)
    start = forms.IntegerField(min_value=0, max_value=MAX_ROW, required=False)
