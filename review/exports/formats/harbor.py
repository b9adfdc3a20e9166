"""Harbor's task parquet: `path` and `task_binary`."""

from collections import Counter
from pathlib import Path

from django.db.models import Count
from django.utils.translation import gettext as _

from mathvet.errors import UserError
from review.exports.formats.parquet import ParquetFileWriter
from review.exports.reader import ExportReader
from review.exports.tables import iter_task_record_chunks
from sandbox.verifiers.tasks.models import Task

_COLUMNS = {"path": str, "task_binary": bytes}


def write_output(reader: ExportReader, path: Path) -> None:
    counts: Counter[str] = Counter()
    with ParquetFileWriter(path, _COLUMNS) as file:
        for rows in reader.iter_chunks():
            counts["no task"] += sum(row.task is None for row in rows)
            for tasks in iter_task_record_chunks(rows):
                included_tasks = [task for task in tasks if task["outcome"] != "dropped"]
                file.write_records([{name: task[name] for name in _COLUMNS} for task in included_tasks])
                counts["dropped"] += len(tasks) - len(included_tasks)
                counts["findings"] += sum(bool(task["findings"]) for task in included_tasks)
                counts["faulty"] += sum(task["outcome"] == "faulty" for task in included_tasks)
    if not file.row_count:
        raise UserError(
            _("There are no tasks to export: these items have none, or were dropped. Choose another format.")
        )
    if reader.export_request.selection is None:
        paths = Task.objects.filter(batch__in=reader.batches).values("path").annotate(uses=Count("*"))
        counts["shared paths"] = paths.filter(uses__gt=1).count()
    notes = {
        "no task": _("Items left out because they have no task: %(count)d."),
        "dropped": _("Tasks left out because they were dropped: %(count)d."),
        "findings": _("Tasks in the file whose verifier still has findings: %(count)d."),
        "faulty": _("Tasks in the file whose question or answer was judged faulty and is not fixed: %(count)d."),
        "shared paths": _("Paths that several tasks have: %(count)d. Unpacked, one would overwrite another."),
    }
    reader.notes += [note % {"count": counts[name]} for name, note in notes.items() if counts[name]]
