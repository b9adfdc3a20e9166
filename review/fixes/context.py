"""Template context for a fix's editor and review pages."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from annotator.items.models import Item
from annotator.labelling.visibility import (
    list_anonymous_votes,
)
from review.fixes.answers import describe_answer_mismatch
from review.fixes.checks import get_check_results
from review.fixes.diffs import diff_files, diff_words
from review.fixes.edits import INSTRUCTION_FILE
from review.fixes.forms import EditorFields
from review.fixes.models import Fix
from sandbox.verifiers.repair import parse_expected_answer

FIELD_TITLES = {"question": _("Question"), "answer": _("Answer"), "reference_answer": _("Reference answer")}


def list_item_notes(item: Item) -> list[str]:
    """Return the distinct notes from the decision and the votes on `item`, without their authors."""
    decision_notes = item.decisions.filter(standing=True).values_list("note", flat=True)
    notes = [*decision_notes, *(vote.note for vote in list_anonymous_votes(item))]
    return list(dict.fromkeys(note for note in notes if note.strip()))


def get_wrong_step(item: Item) -> str | None:
    return item.content.steps[item.labels.wrong_step - 1] if item.labels.wrong_step else None


def build_draft_context(fix: Fix, editor_fields: EditorFields) -> dict[str, Any]:
    parts = [
        {"title": title, "text": after, "diff": diff_words(before, after) if before != after else None}
        for title, before, after in zip(FIELD_TITLES.values(), fix.original_text, fix.fixed_text, strict=True)
        if before or after
    ]
    diffs = diff_files(fix.base_bundle.files, fix.files) if fix.base_bundle else []
    question, _answer, reference = fix.fixed_text
    instruction = editor_fields.task_files.get(INSTRUCTION_FILE, b"").decode(errors="replace")
    has_editable_task = fix.is_active and editor_fields.task_digest
    return {
        "fix": fix,
        "batch": fix.batch,
        "sheet": editor_fields,
        "parts": parts,
        "file_diffs": [diff for diff in diffs if diff.name != INSTRUCTION_FILE or instruction != question],
        "instruction_lags": has_editable_task and fix.question is not None and question not in instruction,
        "answer_mismatch": describe_answer_mismatch(fix) if fix.is_active else "",
        "verifier_lags": has_editable_task
        and fix.reference_answer
        and parse_expected_answer(editor_fields.task_files) != reference.strip(),
        "checks": get_check_results(fix),
    }
