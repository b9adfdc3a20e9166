"""Reads all data of the exported rows in chunks of bounded size, with a constant number of queries per chunk."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from operator import add
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from annotator.batches.access import build_batch_not_found_error
from annotator.batches.models import Batch
from annotator.flags.queries import get_codes_by_item
from annotator.items.models import LABEL_COLUMNS, Item
from annotator.labelling.models import Vote
from annotator.taxonomy import Labels
from mathvet.accounts.models import User
from mathvet.db.chunks import ByteLength, iter_sized_chunks
from mathvet.jobs.runner import ProgressCallback
from review.decisions.models import Decision
from review.exports.export_request import ExportRequest, get_selected_rows, iter_row_chunks
from review.fixes.models import Fix
from sandbox.evidence.models import EVIDENCE, ItemEvidence
from sandbox.verifiers.tasks.models import AUDIT, Task

CHUNK_SIZE = 500


class ItemVersion(NamedTuple):
    pk: int
    version: int
    fate: str
    pattern: str
    status: str
    basis: str
    labels: Labels  # the verdict
    question: str
    answer: str | None
    reference_answer: str | None
    steps: list[str] | None
    votes: list[dict[str, Any]]
    decision_note: str | None
    evidence: list[str] | None  # the flags; None if no evidence was gathered


class AcceptedFix(NamedTuple):
    item_id: int
    result_id: int | None
    drops: bool
    note: str
    model_name: str


class RowTask(NamedTuple):
    path: str
    original_id: str
    current_id: str
    state: str
    findings: list[str]


@dataclass
class ExportRow:
    batch: Batch
    row: int
    id: str | None
    source: str
    gold: bool
    task: RowTask | None
    versions: list[ItemVersion] = field(default_factory=list)  # includes reverted versions
    fixes: list[AcceptedFix] = field(default_factory=list)

    @property
    def original(self) -> ItemVersion:
        return self.versions[0]

    @cached_property
    def current(self) -> ItemVersion:
        return next(version for version in self.versions if version.fate != Item.Fate.FIXED)

    @cached_property
    def outcome(self) -> str:
        current = self.current
        if current.fate:
            return "dropped"
        if current.status != Item.Status.SETTLED:
            return "pending"
        return "faulty" if current.labels.error else "clean"


_ITEM_COLUMNS = (
    *("row", "content__source_id", "content__source", "gold"),
    *("pk", "version", "fate", "pattern", "status", "basis"),
    *("content__question", "content__answer", "content__reference_answer", "content__fixed_steps"),
    *LABEL_COLUMNS,
)
_CONTENT_SIZE = reduce(add, (ByteLength(name) for name in _ITEM_COLUMNS if name.startswith("content__")))


class ExportReader:
    """Supplies the rows that a format writes. Create and use it within a single database snapshot."""

    def __init__(self, export_request: ExportRequest, report_progress: ProgressCallback) -> None:
        self.export_request, self._report_progress = export_request, report_progress
        batches_by_id = Batch.objects.in_bulk([batch.pk for batch in export_request.batches])
        if deleted_names := [batch.name for batch in export_request.batches if batch.pk not in batches_by_id]:
            raise build_batch_not_found_error(deleted_names[0])
        self.batches = [batches_by_id[batch.pk] for batch in export_request.batches]
        self.total = sum(len(get_selected_rows(batch, export_request.selection)) for batch in self.batches)
        self.done = 0
        self.notes: list[str] = []  # warnings about the output, shown to the user
        self._users = {pk: user_fields for pk, *user_fields in User.objects.values_list("pk", "pseudonym", "simulated")}

    def iter_chunks(self) -> Iterator[list[ExportRow]]:
        for batch in self.batches:
            yield from self.iter_batch_chunks(batch)

    def iter_batch_chunks(self, batch: Batch) -> Iterator[list[ExportRow]]:
        """Yield the rows of `batch` in lists. Each is emptied afterwards, to free its rows before the next read."""
        for row_filter in self._iter_row_filters(batch):
            rows = self._read_rows(batch, row_filter)
            yield rows
            self.done += len(rows)
            rows.clear()
            self._report_progress(self.done, self.total)

    def _iter_row_filters(self, batch: Batch) -> Iterator[Q]:
        """Yield filters for up to CHUNK_SIZE rows, whose texts and notes are within the byte limit of a chunk."""
        for row_filter in iter_row_chunks(batch, self.export_request.selection, CHUNK_SIZE):
            items, sizes = Item.objects.filter(row_filter, batch=batch), Counter[int]()
            for row, size in chain(
                items.values_list("row", _CONTENT_SIZE),
                Vote.objects.filter(item__in=items).values_list("item__row", ByteLength("note")),
            ):
                sizes[row] += size
            chunks = list(iter_sized_chunks(sorted(sizes), sizes.__getitem__))
            yield from [row_filter] if len(chunks) == 1 else (Q(row__in=rows) for rows in chunks)

    def _read_rows(self, batch: Batch, row_filter: Q) -> list[ExportRow]:
        items = Item.objects.filter(row_filter, batch=batch)
        tasks = Task.objects.filter(row_filter, batch=batch)
        task_rows = list(tasks.values_list("pk", "row", "path", "original_id", "current_id", "state"))
        findings_by_task = get_codes_by_item([pk for pk, *_columns in task_rows], AUDIT)
        tasks_by_row = {row: RowTask._make([*columns, findings_by_task[pk]]) for pk, row, *columns in task_rows}
        votes_by_item = self._read_votes(batch, items)
        decisions = Decision.objects.filter(item__in=items, standing=True).values_list("item_id", "note")
        notes_by_item = {item_id: note for item_id, note in decisions if note}
        checked_ids = list(ItemEvidence.objects.filter(item__in=items).values_list("item_id", flat=True))
        codes_by_item = get_codes_by_item(checked_ids, EVIDENCE)
        flags_by_item = {item_id: codes_by_item[item_id] for item_id in checked_ids}

        rows: dict[int, ExportRow] = {}
        for values in items.order_by("row", "version").values_list(*_ITEM_COLUMNS):
            row, source_id, source, gold, pk, version, fate, pattern, status, basis, *rest = values
            question, answer, reference_answer, steps, *label_values = rest
            if row not in rows:
                rows[row] = ExportRow(batch, row, source_id, source, gold, tasks_by_row.get(row))
            rows[row].gold |= gold
            rows[row].versions.append(
                ItemVersion(
                    *(pk, version, fate, pattern, status, basis, Labels._make(label_values)),
                    *(question, answer, reference_answer, steps),
                    *(votes_by_item[pk], notes_by_item.get(pk), flags_by_item.get(pk)),
                )
            )
        # Filter by state in Python: with the state in the query, SQLite would scan all the site's accepted fixes for
        # each chunk.
        fixes = Fix.objects.filter(item__in=items).order_by("item_id", "pk")
        for row, state, *fix in fixes.values_list("item__row", "state", *AcceptedFix._fields):
            if state == Fix.State.ACCEPTED:
                rows[row].fixes.append(AcceptedFix(*fix))
        return list(rows.values())

    def _read_votes(self, batch: Batch, items: QuerySet[Item]) -> dict[int, list[dict[str, Any]]]:
        votes_by_item: dict[int, list[dict[str, Any]]] = defaultdict(list)
        votes = Vote.objects.filter(item__in=items).order_by("item_id", "pk")
        for item_id, user_id, *label_values, note, kind, seconds in votes.values_list(
            "item_id", "annotator_id", *LABEL_COLUMNS, "note", "kind", "seconds"
        ):
            pseudonym, simulated = self._users[user_id]
            votes_by_item[item_id].append(
                {
                    "annotator": pseudonym,
                    **dict(zip(Labels._fields, label_values, strict=True)),
                    "note": note,
                    "kind": kind,
                    "seconds": seconds,
                    "simulated": simulated or batch.simulated,
                }
            )
        return votes_by_item
