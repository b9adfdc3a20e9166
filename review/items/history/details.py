"""Formats the details of a history entry in the active language. Stored keys and codes are never displayed."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from annotator.batch_settings.actions import SETTING_FIELDS
from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.taxonomy import Labels
from mathvet.history.models import Topic
from mathvet.roles import Role
from mathvet.templatetags.ui import EMPTY_PLACEHOLDER, format_number
from review.exports.formats import FORMATS
from review.fixes.models import Fix
from review.fixes.queue import get_error_type_name
from review.reports.agreement.six_views import VIEWS

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

COMMENT_KEYS = ("note", "comment", "reason")
# Keys that HistoryEntry displays by other means, and ids and digests, which only the API returns.
UNLISTED_KEYS = frozenset({*Labels._fields, *COMMENT_KEYS, "previous", "text", "fix", "bulk_action", "sha256"})


class Detail(NamedTuple):
    title: str
    old_value: str | None  # None if the value did not change, or if the entry does not record the old one
    value: str


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return gettext("Yes") if value else gettext("No")
    if isinstance(value, int):
        return format_number(value)
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return EMPTY_PLACEHOLDER if value in (None, "") else str(value)


class DetailType(NamedTuple):
    title: StrOrPromise
    format_value: Callable[[Any], str] = _format_value


def _build_choice_type(title: StrOrPromise, names: Mapping[Any, Any]) -> DetailType:
    return DetailType(title, lambda code: _format_value(names.get(code, code)))


DETAIL_TYPES = {
    **{
        field.name: _build_choice_type(field.verbose_name, dict(field.flatchoices))
        for field in Batch._meta.fields
        if field.name in SETTING_FIELDS
    },
    "active": DetailType(_("Can sign in")),
    "again": DetailType(_("Recheck checked answers")),
    "at_once": DetailType(_("concurrency")),
    "basis": _build_choice_type(_("Basis of the old verdict"), dict(Item.Basis.choices)),
    "duplicates": DetailType(_("Duplicates")),
    "endpoint": DetailType(_("Endpoint")),
    "equivalent": DetailType(_("Accept equivalent answers")),
    "error_type": DetailType(_("Error type"), get_error_type_name),
    "export": DetailType(_("Export number"), str),
    "file": DetailType(_("File")),
    "fix_state": _build_choice_type(_("State of the fix"), dict(Fix.State.choices)),
    "format": _build_choice_type(_("Format"), {name: entry.title for name, entry in FORMATS.items()}),
    "gold": DetailType(_("Was gold")),
    "imported": DetailType(_("Imported")),
    "items": DetailType(_("Items")),
    "key_changed": DetailType(_("Key changed")),
    "left": DetailType(_("Not repaired")),
    "limit": DetailType(_("Item limit")),
    "max_tokens": DetailType(_("most tokens in a reply")),
    "members": DetailType(_("Members")),
    "model": DetailType(_("model")),
    "path": DetailType(_("File")),
    "per_minute": DetailType(_("requests a minute")),
    "precedent": DetailType(_("Was a precedent")),
    "public": DetailType(_("Public")),
    "rejected": DetailType(_("Rejected")),
    "repaired": DetailType(_("Repaired")),
    "repository": DetailType(_("Repository")),
    "right": DetailType(_("Votes that match the gold label")),
    "role": _build_choice_type(_("Role"), dict(Role.choices)),
    "runner": _build_choice_type(_("Sandbox"), {"bubblewrap": "Bubblewrap", "docker": "Docker"}),
    "simulated": DetailType(_("Simulated votes")),
    "task": _build_choice_type(_("Task"), {name: _(view.title) for name, view in VIEWS.items()}),
    "temperature": DetailType(_("temperature")),
    "timeout": DetailType(_("seconds to wait for a reply")),
    "total": DetailType(_("Votes on gold items")),
    "trial": DetailType(_("Trial run")),
    "url": DetailType(_("address")),
    "verdicts": DetailType(_("Verdicts")),
}


def iter_details(topic: str, details: Mapping[str, Any]) -> Iterator[Detail]:
    """Yield the keys of `details` that have a DetailType, with `name` first. An unchanged empty value is omitted."""
    previous = details.get("previous", {})
    for key in sorted(details, key=lambda key: key != "name"):
        value, old_value = details[key], previous.get(key, details[key])
        if key not in DETAIL_TYPES or (value == old_value and value in (None, "")):
            continue
        title, format_value = DETAIL_TYPES[key]
        if key == "name" and topic == Topic.VOTE:
            title = _("Person")
        yield Detail(capfirst(str(title)), None if old_value == value else format_value(old_value), format_value(value))
    if "text" in details:
        yield _build_text_detail(previous.get("text"), details["text"])


def _build_text_detail(old_text: str | None, text: str) -> Detail:
    """Return the lines that differ between `old_text` and `text`, or all of `text` if `old_text` is None."""
    if old_text is None:
        return Detail(gettext("Text"), None, _format_value(text))
    return Detail(gettext("Changed lines"), _subtract_lines(old_text, text), _subtract_lines(text, old_text))


def _subtract_lines(text: str, other_text: str) -> str:
    other_lines = set(other_text.splitlines())
    return _format_value(" ".join(line for line in text.splitlines() if line not in other_lines).strip())
