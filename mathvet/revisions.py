"""Optimistic concurrency for editing actions.

An editing action takes `revision`, the revision that its sender saw, locks its row and calls `check_revision`. A page
sends it in a hidden input named `revision`, and an API call in an optional field of that name.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Model
from django.utils.translation import gettext as _

from mathvet.errors import ConflictError

# A counter, a row's id, or the result of `compute_revision`. Revisions are compared as strings.
type Revision = int | str


class RevisionConflictError(ConflictError):
    """The resource changed after its sender read it. `revision` and the JSON-serializable `values` are current.

    The API returns them as `revision` and `current`. A page keeps the input, and offers to resend it with `revision`.
    """

    def __init__(self, message: str, *, revision: Revision, values: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.revision = revision
        self.values = dict(values or {})


def compute_revision(values: Any) -> str:
    """Return a digest of the JSON-serializable `values`: the revision of a resource that stores no counter."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, cls=DjangoJSONEncoder).encode()).hexdigest()[:16]


def is_stale_revision(revision: Revision | None, current_revision: Revision) -> bool:
    """Return whether `revision` was given and differs. Use it where building the message costs a query."""
    return revision is not None and str(revision) != str(current_revision)


def check_revision(
    revision: Revision | None, current_revision: Revision, message: str, values: Mapping[str, Any] | None = None
) -> None:
    """Raise RevisionConflictError unless `revision` is None or equals `current_revision`.

    `message` says what changed. `values` are the current values, and must hold nothing that the sender may not see.
    """
    if is_stale_revision(revision, current_revision):
        raise RevisionConflictError(message, revision=current_revision, values=values)


def describe_differences(instance: Model, sent_values: Mapping[str, Any]) -> str:
    """Return a sentence with the stored value of each field of `instance` that differs in `sent_values`, or ""."""
    differences = [
        f"{field.verbose_name}: {_format_field_value(instance, field.name)}"
        for field in instance._meta.fields
        if field.name in sent_values and getattr(instance, field.name) != sent_values[field.name]
    ]
    return _("Current values – %(values)s.") % {"values": "; ".join(differences)} if differences else ""


def _format_field_value(instance: Model, name: str) -> str:
    value = getattr(instance, f"get_{name}_display", lambda: getattr(instance, name))()
    if isinstance(value, bool):
        return _("yes") if value else _("no")
    return "–" if value is None else str(value)
