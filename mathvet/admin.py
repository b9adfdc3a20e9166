"""Django's admin. It saves through the same actions as the views, so it cannot bypass their validation."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest

from mathvet.accounts.actions import add_user, update_user
from mathvet.accounts.models import User

admin.site.site_header = admin.site.site_title = "MathVet"
admin.site.unregister(Group)


class RevisionModelForm(forms.ModelForm):
    """Sends the revision of its instance, which the action checks."""

    revision = forms.CharField(required=False, empty_value=None, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["revision"] = self.get_revision()

    def get_revision(self) -> str:
        return self.instance.revision


class ActionModelAdmin(admin.ModelAdmin):
    form = RevisionModelForm

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # deletion would cascade to votes


@admin.register(User)
class UserAdmin(ActionModelAdmin):
    list_display = ["username", "role", "is_active", "last_login"]
    list_filter = ["role", "is_active"]
    search_fields = ["username"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["role", "is_active", "revision"] if obj else ["username", "role"]

    def save_model(self, request: Any, obj: User, form: Any, change: bool) -> None:
        if change:
            update_user(obj, by=request.user, **form.cleaned_data)
        else:
            obj.pk = add_user(obj.username, obj.role, by=request.user).pk
