"""Task sets as a source of items: a task's instruction is its question, and its expected answer the reference."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from django.db.models import F

from annotator.importing.readers import ReadContext, Rejection
from annotator.importing.readers.rows import MAX_ROW_SIZE, build_row, build_size_rejection
from annotator.importing.sources import NewItem
from annotator.items.models import Item
from mathvet.translation import gettext as _
from sandbox.bundles import Files, compute_digest
from sandbox.bundles.sources import TaskEntry, is_task_set, open_task_set
from sandbox.verifiers.repair import parse_expected_answer
from sandbox.verifiers.tasks.actions import add_tasks
from sandbox.verifiers.tasks.models import Task


class TaskSource:
    def can_read(self, path: Path) -> bool:
        return is_task_set(path)

    def read_items(self, path: Path, reading: ReadContext) -> Iterator[NewItem | Rejection]:
        with open_task_set(path, path.resolve().name) as task_set:
            for line, entry in enumerate(task_set.tasks, start=1):
                reading.fraction_read = line / task_set.count
                yield _build_item(line, entry)

    def store_records(self, written: Sequence[tuple[int, NewItem]]) -> None:
        items = Item.objects.only("batch", "row").in_bulk([item_id for item_id, _new in written])
        add_tasks([(items[item_id], str(new.id), new.attachment or b"") for item_id, new in written])

    def move_records(self, batch_id: int, rows: range, offset: int) -> None:
        Task.objects.filter(batch=batch_id, row__gte=rows.start, row__lt=rows.stop).update(row=F("row") + offset)


def _build_item(line: int, entry: TaskEntry) -> NewItem | Rejection:
    def build_rejection(reason: str) -> Rejection:
        return Rejection(line, _("%(task)s: %(reason)s") % {"task": entry.path, "reason": reason}, entry.path)

    if entry.error:
        return build_rejection(entry.error)
    instruction = _read_instruction(entry.files)
    if len(instruction) > MAX_ROW_SIZE:
        return build_size_rejection(line, entry.path)
    try:
        question = instruction.decode("utf-8-sig")
    except UnicodeDecodeError:
        return build_rejection(_("instruction.md is not UTF-8 text."))
    if not question.strip():
        return build_rejection(_("The task has no instruction.md, or it is empty."))
    row = build_row(
        line, {"path": entry.path, **entry.columns, "task_sha256": compute_digest(entry.bundle)}, entry.path
    )
    if isinstance(row, Rejection):
        return row
    answer = parse_expected_answer(entry.files)
    return NewItem(line, question, row.source, reference_answer=answer, id=entry.path, attachment=entry.bundle)


def _read_instruction(files: Files) -> bytes:
    """Return instruction.md or, for a multi-step task, the concatenated instructions of its steps."""
    step_instructions = [files[name] for name in sorted(files) if re.fullmatch(r"steps/[^/]+/instruction\.md", name)]
    return files.get("instruction.md") or b"\n\n".join(step_instructions)
