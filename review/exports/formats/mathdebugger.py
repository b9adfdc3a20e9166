"""The data files of MathDebugger's four tasks, with the paths and label names that its scripts expect."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from django.utils.translation import gettext as _

from annotator.taxonomy import CORRECT
from review.exports.reader import ExportReader, ItemVersion

BENCHMARK_TASKS = ("check_correct_question", "check_type_question", "check_correct_answer", "check_type_answer")
# MathDebugger's two answer tasks use different names for the error types.
_DETECTION_TYPES = {
    "logic_error": "mathematical method",
    "computing_error": "computing problem",
    "expression_error": "ability of expression",
}


def write_output(reader: ExportReader, path: Path) -> None:
    used_names: set[str] = set()
    unjudged_count = unknown_extent_count = dropped_count = 0
    for batch in reader.batches:
        name = re.sub(r'[<>:"|?*]', "_", batch.name)[:60]
        while name.casefold() in used_names:
            name += "_"
        used_names.add(name.casefold())
        with contextlib.ExitStack() as stack:
            writers = {
                task: stack.enter_context(_JsonArrayWriter(path / task / "data" / f"{name}.json"))
                for task in BENCHMARK_TASKS
            }
            for rows in reader.iter_batch_chunks(batch):
                for row in rows:
                    item, is_dropped = row.original, row.outcome == "dropped"
                    dropped_count += is_dropped and item.labels.question is not None and not item.labels.error
                    unjudged_count += item.labels.question is None
                    unknown_extent_count += item.labels.answer in _DETECTION_TYPES and item.labels.obvious is None
                    for task, entry in _iter_task_entries(item):
                        # A dropped item is an example of its error, but never of a correct question or answer.
                        if not (is_dropped and entry["type"] in (CORRECT, None)):
                            writers[task].add(entry)
    if unjudged_count:
        reader.notes.append(_("Items left out because they have no verdict: %(count)d.") % {"count": unjudged_count})
    if dropped_count:
        reader.notes.append(_("Items left out because they were dropped: %(count)d.") % {"count": dropped_count})
    if unknown_extent_count:
        note = _(
            "Wrong answers whose verdict does not say if the error is obvious: %(count)d. "
            "The format has no word for that, so their extent is “not obvious error”."
        )
        reader.notes.append(note % {"count": unknown_extent_count})


def _iter_task_entries(item: ItemVersion) -> Iterator[tuple[str, dict[str, Any]]]:
    if item.labels.question is None:
        return
    question = {"output": item.question, "type": item.labels.question}
    yield "check_correct_question", question
    if item.labels.question != CORRECT:
        yield "check_type_question", question
    answer = {"question": item.question, "answer": item.answer}
    if item.labels.answer == CORRECT:
        yield "check_correct_answer", answer | {"extent": "no error", "type": None}
    elif item.labels.answer:
        answer["extent"] = "obvious error" if item.labels.obvious else "not obvious error"
        yield "check_correct_answer", answer | {"type": _DETECTION_TYPES[item.labels.answer]}
        yield "check_type_answer", answer | {"type": item.labels.answer.replace("_", " ")}


class _JsonArrayWriter(contextlib.AbstractContextManager["_JsonArrayWriter"]):
    """Writes a JSON array to `path` one element at a time."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("wb")
        self._file.write(b"[")
        self._separator = b"\n"

    def add(self, entry: dict[str, Any]) -> None:
        self._file.write(self._separator + msgspec.json.encode(entry))
        self._separator = b",\n"

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._file.write(b"\n]\n")
