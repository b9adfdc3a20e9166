"""The form renderer, and validation that raises UserError for an invalid form or model instance."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model
from django.forms import BaseForm
from django.forms.renderers import TemplatesSetting

from mathvet.errors import UserError


class FormRenderer(TemplatesSetting):
    form_template_name = "mathvet/form.html"
    field_template_name = "mathvet/field.html"


def clean_form(form: BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        error_messages = (
            f"{form[name].label}: {error}" if name in form.fields else str(error)
            for name, errors in form.errors.items()
            for error in errors
        )
        raise UserError(" ".join(error_messages))
    return form.cleaned_data


def validate_model(instance: Model) -> None:
    try:
        instance.full_clean()
    except ValidationError as error:
        raise UserError(
            " ".join(f"{name}: {field_errors[0]}" for name, field_errors in error.message_dict.items())
        ) from None
