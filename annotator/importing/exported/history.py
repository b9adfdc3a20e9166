"""Parses what a row of a MathVet export says beyond its text and verdict: its votes, fixes, drop and gold status."""

import math
from typing import Any, NamedTuple

from annotator.importing.columns import decode_json_cell
from annotator.importing.file_labels import is_complete, read_labels
from annotator.importing.readers import to_text
from annotator.rendering import split_steps
from annotator.taxonomy import LABEL_COLUMNS, STANDARD_SIDES, Labels, list_text_sides, validate_labels
from mathvet.errors import UserError
from mathvet.translation import gettext as _

MAX_VERSIONS = 100
_VERDICT_COLUMNS = dict(zip(Labels._fields, LABEL_COLUMNS, strict=True))
_VOTE_COLUMNS = {name: name for name in Labels._fields}
_TEXT_FIELDS = ("question", "answer", "reference_answer")


class ExportedVote(NamedTuple):
    pseudonym: str
    labels: Labels
    note: str
    kind: str
    seconds: float | None
    is_simulated: bool


class ExportedVersion(NamedTuple):
    question: str
    answer: str | None
    reference_answer: str | None
    steps: list[str] | None = None
    status: str = ""
    basis: str = ""
    verdict: Labels | None = None
    votes: tuple[ExportedVote, ...] = ()
    decision_note: str = ""
    fix_note: str = ""  # of the fix that created this version
    suggested_by: str = ""


class RowHistory(NamedTuple):
    versions: list[ExportedVersion]  # the imported text first, and the current one last
    drop_reason: str | None  # None if the row is not dropped
    is_gold: bool


def has_history(values: dict[str, Any]) -> bool:
    return bool(
        values.get("outcome") == "dropped"
        or values.get("fixed_status")
        or values.get("status") in ("review", "unresolved")
        or values.get("basis") == "decision"
        or _is_true(values.get("gold"))
        or decode_json_cell(values.get("votes"))
    )


def parse_history(values: dict[str, Any], original: ExportedVersion) -> RowHistory:
    """Return the history of the exported row `values`, whose texts are `original`. Raise `UserError` if invalid."""
    fixes = _parse_records(values, "fixes")
    if values.get("fixed_status"):
        # These columns describe the current version. In an export of release 0.1, nothing else does.
        current = {name.removeprefix("fixed_"): value for name, value in values.items() if name.startswith("fixed_")}
        fixes[-1:] = [(fixes[-1] if fixes else {"basis": "fix"}) | current]
    if len(fixes) >= MAX_VERSIONS:
        raise _build_column_error("fixes")
    versions = [_parse_version(values, original)]
    for fix in fixes:
        question, answer, reference_answer = (to_text(fix.get(name)) or None for name in _TEXT_FIELDS)
        if not question:
            raise _build_column_error("fixed_question")
        steps = fix.get("steps")
        has_steps = isinstance(steps, list) and all(type(step) is str for step in steps)
        versions.append(
            _parse_version(fix, ExportedVersion(question, answer, reference_answer, steps if has_steps else None))
        )
    drop_reason = to_text(values.get("drop_reason")) if values.get("outcome") == "dropped" else None
    return RowHistory(versions, drop_reason, _is_true(values.get("gold")))


def _parse_version(values: dict[str, Any], version: ExportedVersion) -> ExportedVersion:
    votes = tuple(_parse_vote(vote, version) for vote in _parse_records(values, "votes"))
    if len({vote.pseudonym for vote in votes}) < len(votes):
        raise _build_column_error("votes")
    verdict = _parse_labels(values, _VERDICT_COLUMNS, version)
    names_step = any(labels and labels.wrong_step is not None for labels in (verdict, *(vote.labels for vote in votes)))
    texts: dict[str, Any] = {
        name: to_text(values.get(name)) for name in ("status", "basis", "decision_note", "fix_note", "suggested_by")
    }
    steps = version.steps or (split_steps(version.answer or "") if names_step else None)
    return version._replace(**texts, verdict=verdict, votes=votes, steps=steps)


def _parse_vote(values: dict[str, Any], version: ExportedVersion) -> ExportedVote:
    pseudonym, labels = to_text(values.get("annotator")), _parse_labels(values, _VOTE_COLUMNS, version)
    try:
        seconds = float(text) if (text := to_text(values.get("seconds"))) else None
    except ValueError:
        raise _build_column_error("votes") from None
    if labels is None or not 0 < len(pseudonym) <= 32 or not pseudonym.isprintable() or not math.isfinite(seconds or 0):
        raise _build_column_error("votes")
    note, kind = to_text(values.get("note")), to_text(values.get("kind"))
    return ExportedVote(pseudonym, labels, note, kind, seconds, _is_true(values.get("simulated")))


def _parse_labels(values: dict[str, Any], columns: dict[str, str], version: ExportedVersion) -> Labels | None:
    labels = read_labels(values, columns, list_text_sides(version), has_step_list=False)
    sides = list_text_sides(version, STANDARD_SIDES)
    if labels is None or not is_complete(labels, sides):
        return None
    if labels.wrong_step is not None:
        step_count = len(version.steps or split_steps(version.answer or ""))
        validate_labels(labels.restrict_to_sides(sides), sides, step_count=step_count)
    return labels


def _parse_records(values: dict[str, Any], column: str) -> list[dict[str, Any]]:
    records = decode_json_cell(values.get(column)) or []
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise _build_column_error(column)
    return list(records)


def _is_true(value: Any) -> bool:
    return to_text(value).lower() in ("true", "1")


def _build_column_error(column: str) -> UserError:
    return UserError(_("The column %(column)s does not hold what a MathVet export writes there.") % {"column": column})
