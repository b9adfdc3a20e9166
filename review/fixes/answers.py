"""Compares a fix's reference answer with the copies of the answer in its task's files."""

from django.utils.translation import gettext as _

from review.fixes.models import Fix
from sandbox.verifiers.repair import parse_answer_copies
from sandbox.verifiers.tasks.actions import get_item_task


def describe_answer_mismatch(fix: Fix) -> str:
    """Return how `fix` makes the reference answer and the task disagree, or "". It ignores an earlier disagreement."""
    task = get_item_task(fix.item) if fix.changes_task or fix.reference_answer is not None else None
    if task is None:
        return ""
    answer, old_answer = fix.fixed_text.reference_answer, fix.original_text.reference_answer
    old_copies = parse_answer_copies((fix.base_bundle or task.current).files)
    copies = parse_answer_copies(fix.files) if fix.changes_task else old_copies
    if not answer.strip():
        return _("The expected answer is blank.") if old_answer.strip() else ""
    paths = [
        path
        for path, copy in sorted(copies.items())
        if not _is_same_answer(copy, answer) and (copy != old_copies.get(path) or _is_same_answer(copy, old_answer))
    ]
    message = _("The expected answer is “%(answer)s”, but these files have another: %(paths)s. Make them agree.")
    return message % {"answer": answer.strip()[:80], "paths": ", ".join(paths)} if paths else ""


def _is_same_answer(first: str, second: str) -> bool:
    """Compare without backslashes, because a script may escape characters of the answer."""
    return first.replace("\\", "").strip() == second.replace("\\", "").strip()
