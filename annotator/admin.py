from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from annotator.batch_settings.actions import SETTING_FIELDS, get_settings, update_batch
from annotator.batches.models import Batch
from mathvet.admin import ActionModelAdmin, RevisionModelForm
from mathvet.revisions import compute_revision


class BatchForm(RevisionModelForm):
    def get_revision(self) -> str:
        return compute_revision(get_settings(self.instance))


@admin.register(Batch)
class BatchAdmin(ActionModelAdmin):
    form = BatchForm
    fields = (*SETTING_FIELDS, "revision")
    list_display = ["name", "state", "size", "raters", "created_at"]
    list_filter = ["state"]
    search_fields = ["name"]

    def save_model(self, request: Any, obj: Batch, form: Any, change: bool) -> None:
        update_batch(obj, by=request.user, **form.cleaned_data)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False  # only an import creates a batch
