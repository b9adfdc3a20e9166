from collections.abc import Iterator
from copy import copy
from typing import Any

from django import forms
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from annotator.batch_settings.actions import SETTING_FIELDS, get_settings
from annotator.batches.models import Batch
from annotator.taxonomy import SIDE_SETTINGS
from mathvet.accounts.models import User

_SECTIONS = (
    (_("Basics"), ("name", "state", "raters", *SIDE_SETTINGS, "require_step", "require_note")),
    (_("Members"), ("members_only", "members")),
    (_("Serving"), ("lease_minutes", "show_evidence", "suspects_first")),
    (_("Review"), ("self_review", "escalate_to", "spot_check_percent", "skip_limit")),
    (_("Qualification and hidden checks"), ("qualification_size", "check_percent", "pass_mark", "checks_before_pause")),
)


class SettingsForm(forms.ModelForm):
    members = forms.ModelMultipleChoiceField(
        User.objects.none(),
        label=_("Members"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    # The settings that the page showed. They give the revision, and tell the user's changes from other people's.
    shown_settings = forms.JSONField(required=False, widget=forms.HiddenInput)

    class Meta:
        model = Batch
        fields = SETTING_FIELDS

    def __init__(self, data: Any, batch: Batch, edits: dict[str, Any] | None = None) -> None:
        """An unbound form shows the settings of `batch`, overridden by `edits`."""
        settings = get_settings(batch)
        initial = {"shown_settings": settings, **settings, **(edits or {})}
        initial["members"] = list(User.objects.filter(username__in=initial["members"]))
        super().__init__(data, instance=copy(batch), initial=initial)
        # A deactivated member stays a choice, or saving the form would remove them.
        users = User.objects.filter(Q(is_active=True) | Q(username__in=settings["members"]))
        self.fields["members"].queryset = users.order_by("username")  # type: ignore[attr-defined]

    def clean_shown_settings(self) -> dict[str, Any]:
        shown_settings = self.cleaned_data["shown_settings"]
        return shown_settings if isinstance(shown_settings, dict) else {}

    def get_edits(self) -> dict[str, Any]:
        """Return the settings that the user changed, in the format of `get_settings`."""
        values = {name: self.cleaned_data[name] for name in SETTING_FIELDS}
        values["members"] = sorted(user.username for user in self.cleaned_data["members"])
        return {name: value for name, value in values.items() if self.cleaned_data["shown_settings"].get(name) != value}

    def iter_sections(self) -> Iterator[tuple[object, list[forms.BoundField], bool]]:
        """Yield (title, fields, is_expanded). A section is expanded if a field has an error or a non-default value."""
        for title, names in _SECTIONS:
            fields = [self[name] for name in names]
            is_expanded = any(field.errors or (field.initial or 0) != (field.field.initial or 0) for field in fields)
            yield title, fields, is_expanded
