"""The columns of every exported table, and the functions that build their records from a row.

A column's type is a Python type, a list of one type, or a dict of fields. Any value may be None.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from annotator.taxonomy import DETAILS, LABEL_COLUMNS, SIDE_COLUMNS, SIDES, Labels
from mathvet.db.chunks import MAX_CHUNK_BYTES, ByteLength, StreamedBinary, iter_binary_slices, iter_sized_chunks
from review.exports.reader import AcceptedFix, ExportRow, ItemVersion
from sandbox.verifiers.tasks.models import Bundle, Task

Record = dict[str, Any]

_IDENTIFIER_COLUMNS = {"row": int, "batch": str, "id": str}
_TEXT_COLUMNS = {"question": str, "answer": str, "reference_answer": str}
_LABEL_FIELDS = {name: DETAILS[name].value_type if name in DETAILS else str for name in Labels._fields}
_VERDICT_COLUMNS = {**dict(zip(LABEL_COLUMNS, _LABEL_FIELDS.values(), strict=True)), "status": str, "basis": str}
_ERROR_COLUMNS = {"error_side": str, "error_type": str, "wrong_step": int, "steps": [str], "notes": [str]}
_VOTE_FIELDS = {"annotator": str, **_LABEL_FIELDS, "note": str, "kind": str, "seconds": float, "simulated": bool}
_FIXED_FIELDS = {**_TEXT_COLUMNS, **dict.fromkeys(SIDE_COLUMNS, str), "status": str}
_FIXED_COLUMNS = {f"fixed_{name}": column_type for name, column_type in _FIXED_FIELDS.items()}
# An accepted fix and the version that it made: all that is needed to import it again.
_ACCEPTED_FIX_FIELDS = {
    **{"version": int, "fix_note": str, "suggested_by": str},
    **_TEXT_COLUMNS,
    **_VERDICT_COLUMNS,
    **{"decision_note": str, "steps": [str], "votes": [_VOTE_FIELDS]},
}

ITEM_COLUMNS: dict[str, Any] = {
    **_IDENTIFIER_COLUMNS,
    **_TEXT_COLUMNS,
    **_VERDICT_COLUMNS,
    **{"decision_note": str, "gold": bool, "outcome": str, "drop_reason": str, "evidence": [str], "findings": [str]},
    **_FIXED_COLUMNS,
    **{
        "fixed_votes": [_VOTE_FIELDS],
        "fixes": [_ACCEPTED_FIX_FIELDS],
        "steps": [str],
        "votes": [_VOTE_FIELDS],
        "source": str,
    },
}
CLEAN_COLUMNS: dict[str, Any] = {**_IDENTIFIER_COLUMNS, **_TEXT_COLUMNS, "fixed": bool, "basis": str, "source": str}
REJECTED_COLUMNS: dict[str, Any] = {
    **_IDENTIFIER_COLUMNS,
    **_TEXT_COLUMNS,
    **_ERROR_COLUMNS,
    "outcome": str,
    "drop_reason": str,
    "source": str,
}
VOTE_COLUMNS: dict[str, Any] = {**_IDENTIFIER_COLUMNS, "version": int, **_VOTE_FIELDS}
FIX_COLUMNS: dict[str, Any] = {
    **_IDENTIFIER_COLUMNS,
    **_TEXT_COLUMNS,
    **_ERROR_COLUMNS,
    **_FIXED_COLUMNS,
    "fix_note": str,
    "suggested_by": str,
}
TASK_COLUMNS: dict[str, Any] = {
    **{"path": str, "task_binary": bytes, "original_task_binary": bytes},
    **{"row": int, "batch": str, "outcome": str, "audit": str, "findings": [str]},
}

_NULL_FIXED_VALUES = dict.fromkeys([*_FIXED_COLUMNS, "fixed_votes"])


def build_item_record(row: ExportRow) -> Record:
    """Return the original item with its verdict, and the accepted version in the `fixed_*` columns."""
    item, current = row.original, row.current
    return {
        **_build_base_record(row, item),
        **item.labels.to_columns(),
        "status": item.status,
        "basis": item.basis or None,
        "decision_note": item.decision_note,
        "gold": row.gold,
        "outcome": row.outcome,
        "drop_reason": _get_drop_reason(row),
        "evidence": item.evidence,
        "findings": _list_findings(row),
        **(_NULL_FIXED_VALUES if current is item else _build_fixed_fields(current) | {"fixed_votes": current.votes}),
        "fixes": [_build_accepted_fix(fix, after) for fix, _before, after in _iter_text_fixes(row)],
        "steps": item.steps,
        "votes": item.votes,
        "source": row.source,
    }


def iter_clean_records(row: ExportRow) -> Iterator[Record]:
    if row.outcome == "clean":
        item, is_fixed = row.current, row.current is not row.original
        # The source row of a fixed item holds the wrong text, possibly in several columns, so none of it is included.
        source = None if is_fixed else row.source
        yield _build_base_record(row, item) | {"fixed": is_fixed, "basis": item.basis, "source": source}


def iter_rejected_records(row: ExportRow) -> Iterator[Record]:
    if row.outcome in ("faulty", "dropped"):
        outcome_fields = {"outcome": row.outcome, "drop_reason": _get_drop_reason(row), "source": row.source}
        yield _build_base_record(row, row.current) | _build_error_fields(row.current) | outcome_fields


def iter_vote_records(row: ExportRow) -> Iterator[Record]:
    for item in row.versions:
        identifier_fields = {"row": row.row, "batch": row.batch.name, "id": row.id, "version": item.version}
        yield from (identifier_fields | vote for vote in item.votes)


def iter_fix_records(row: ExportRow) -> Iterator[Record]:
    """Yield one record per accepted text fix. A row that was fixed twice yields two."""
    for fix, before, after in _iter_text_fixes(row):
        original_fields = _build_base_record(row, before) | _build_error_fields(before)
        yield original_fields | _build_fixed_fields(after) | _build_fix_fields(fix)


def _iter_text_fixes(row: ExportRow) -> Iterator[tuple[AcceptedFix, ItemVersion, ItemVersion]]:
    """Yield each accepted fix of the text, in order, with the versions before and after it."""
    for fix in row.fixes:
        if fix.result_id:
            versions = {version.pk: version for version in row.versions}
            yield fix, versions[fix.item_id], versions[fix.result_id]


def _build_fix_fields(fix: AcceptedFix) -> Record:
    return {"fix_note": fix.note or None, "suggested_by": fix.model_name or None}


def _build_accepted_fix(fix: AcceptedFix, result: ItemVersion) -> Record:
    values = result._asdict() | result.labels.to_columns() | _build_fix_fields(fix) | {"basis": result.basis or None}
    return {name: values[name] for name in _ACCEPTED_FIX_FIELDS}


def iter_task_record_chunks(rows: Sequence[ExportRow]) -> Iterator[list[Record]]:
    """Yield the task records in lists of bounded size, because a bundle can be large."""
    pairs = [(row, row.task) for row in rows if row.task]
    digests = {digest for _row, task in pairs for digest in (task.original_id, task.current_id)}
    sizes = dict(Bundle.objects.filter(pk__in=digests).values_list("pk", ByteLength("data")))
    for chunk in iter_sized_chunks(pairs, lambda pair: sizes[pair[1].original_id] + sizes[pair[1].current_id]):
        digests = {digest for _row, task in chunk for digest in (task.original_id, task.current_id)}
        large_digests = {digest for digest in digests if sizes[digest] > MAX_CHUNK_BYTES}
        small_bundles = Bundle.objects.filter(pk__in=digests - large_digests)
        data_by_digest: dict[str, Any] = dict(small_bundles.values_list("pk", "data"))
        for digest in large_digests:
            slices = iter_binary_slices(Bundle.objects.filter(pk=digest), "data")
            data_by_digest[digest] = StreamedBinary(sizes[digest], slices)
        yield [
            {
                "path": task.path,
                "task_binary": data_by_digest[task.current_id],
                "original_task_binary": None
                if task.original_id == task.current_id
                else data_by_digest[task.original_id],
                "row": row.row,
                "batch": row.batch.name,
                "outcome": row.outcome,
                "audit": task.state,
                "findings": _list_findings(row),
            }
            for row, task in chunk
        ]


def to_cell_value(value: Any) -> Any:
    """Return a list as a JSON string for a spreadsheet cell, and any other `value` unchanged."""
    return msgspec.json.encode(value).decode() if type(value) is list else value


def _build_base_record(row: ExportRow, item: ItemVersion) -> Record:
    return {
        "row": row.row,
        "batch": row.batch.name,
        "id": row.id,
        "question": item.question,
        "answer": item.answer,
        "reference_answer": item.reference_answer,
    }


def _build_fixed_fields(item: ItemVersion) -> Record:
    values = item._asdict() | item.labels.to_columns()
    return {f"fixed_{name}": values[name] for name in _FIXED_FIELDS}


def _build_error_fields(item: ItemVersion) -> Record:
    side, error_type = item.labels.error or (None, None)
    agreeing_notes = (vote["note"] for vote in item.votes if tuple(map(vote.get, SIDES)) == item.labels.codes)
    notes = [note for note in (item.decision_note, *agreeing_notes) if note]
    return {
        "error_side": side and side.name,
        "error_type": error_type,
        "wrong_step": item.labels.wrong_step,
        "steps": item.steps,
        "notes": notes,
    }


def _get_drop_reason(row: ExportRow) -> str | None:
    return next((fix.note for fix in row.fixes if fix.drops), None) if row.fixes else None


def _list_findings(row: ExportRow) -> list[str] | None:
    """Return the findings of the row's task, or None if `row` has no task or the audit has not run it."""
    if row.task is None or row.task.state not in (Task.State.SOUND, Task.State.FAULTY):
        return None
    return row.task.findings
