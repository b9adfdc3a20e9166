from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password
from django.utils.translation import gettext_lazy as _

from mathvet.accounts.models import User
from mathvet.roles import Role


class JoinForm(forms.ModelForm):
    """Sets the password, and the username if the account is new."""

    new_password = forms.CharField(
        label=_("Password"),
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("At least 8 characters, and not a common one."),
    )

    class Meta:
        model = User
        fields = ["username"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].widget.attrs["autocomplete"] = "username"
        self.fields["username"].disabled = self.instance.pk is not None

    def clean_new_password(self) -> str:
        password = self.cleaned_data["new_password"]
        validate_password(password, User(username=self.cleaned_data.get("username", "")))
        return password


class TokenForm(forms.Form):
    name = forms.CharField(label=_("What it is for"), max_length=80)


class RoleForm(forms.Form):
    role = forms.ChoiceField(label=_("Role"), choices=Role.choices)
