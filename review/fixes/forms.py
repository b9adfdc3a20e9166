"""The editor's fields. An edit is the difference between the posted fields and the draft."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from annotator.items.pagination import MAX_ROW
from mathvet.web.forms import clean_form
from review.fixes.edits import INSTRUCTION_FILE, Edit
from review.fixes.models import Fix
from review.fixes.queue import PERSONAL_LISTS
from sandbox.bundles import Files
from sandbox.verifiers.tasks.actions import get_item_task
from sandbox.verifiers.tasks.listing import ListedFile, list_files

FILE_PREFIX = "file:"


class QueueForm(forms.Form):
    show = forms.ChoiceField(choices=[*((name, name) for name in PERSONAL_LISTS), *Fix.State.choices], required=False)
    type = forms.CharField(label=_("Type of error"), required=False)
    start = forms.IntegerField(label=_("Row"), min_value=0, max_value=MAX_ROW, required=False)


class RevisionForm(forms.Form):
    """The editor's `revision` has the suffix `:digest`, which names the task bundle that it shows."""

    revision = forms.RegexField(r"^[0-9]{1,10}(:[0-9a-f]*)?$")
    save_id = forms.RegexField(r"^\w+$", max_length=32, required=False)
    unconfirmed_save_ids = forms.CharField(required=False)


class PostedRevision(NamedTuple):
    number: int
    task_digest: str | None
    save_id: str


def parse_revision(data: QueryDict, fix: Fix) -> PostedRevision:
    """Return the revision of `fix` that the sender knows, which includes their own save whose response was lost."""
    values = clean_form(RevisionForm(data))
    number, _separator, task_digest = values["revision"].partition(":")
    is_own_revision = fix.last_save_id in values["unconfirmed_save_ids"].split()
    return PostedRevision(fix.revision if is_own_revision else int(number), task_digest or None, values["save_id"])


@dataclass(frozen=True)
class EditorFields:
    """The values that the editor shows for a draft."""

    texts: dict[str, str]
    task_files: Files
    task_digest: str

    @classmethod
    def from_fix(cls, fix: Fix) -> EditorFields:
        texts, task = fix.fixed_text._asdict() | {"note": fix.note}, get_item_task(fix.item)
        if task is None:
            return cls(texts, {}, "")
        return cls(texts, fix.files if fix.changes_task else task.current.files, task.current_id)

    @property
    def files(self) -> list[ListedFile]:
        """The task files to list. The instruction is omitted if it equals the question, which has its own field."""
        return [
            file
            for file in list_files(self.task_files)
            if (file.name, file.text) != (INSTRUCTION_FILE, self.texts["question"])
        ]

    def parse_edit(self, data: QueryDict) -> Edit | None:
        texts = _get_changed_values(self.texts, data, "")
        files: dict[str, str | None] = dict(_get_changed_values(self._file_texts, data, FILE_PREFIX))
        if "add" in data and (name := data.get("new_file", "")) not in self.task_files:
            files[name] = ""
        if name := data.get("remove", ""):
            files[name] = None
        if not (texts or files or data.get("repair")):
            return None
        return Edit(**texts, files=files, repair=data.get("repair"))

    @property
    def _file_texts(self) -> dict[str, str]:
        return {file.name: file.text for file in self.files if file.text is not None}


def _get_changed_values(current_values: dict[str, str], data: QueryDict, prefix: str) -> dict[str, str]:
    posted_values = {
        name: _normalize_textarea_value(data.get(prefix + name, text)) for name, text in current_values.items()
    }
    return {
        name: text for name, text in posted_values.items() if text != _normalize_textarea_value(current_values[name])
    }


def _normalize_textarea_value(text: str) -> str:
    """Normalize carriage returns and NULs as a textarea does, so that this alone does not count as an edit."""
    return re.sub("\r\n?", "\n", text).replace("\0", "\ufffd")
