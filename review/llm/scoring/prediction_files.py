"""Parses a prediction file: each row's predicted label and the columns that may identify its item."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from annotator.importing.readers import ReadContext, Rejection, normalize_column_name, read_rows, to_text
from annotator.importing.readers.rows import is_blank
from annotator.taxonomy import OTHER
from mathvet.errors import UserError
from mathvet.translation import gettext as _
from review.llm.scoring.replies import parse_reply, parse_result
from review.llm.scoring.scores import classify_score, parse_score, resolve_threshold
from review.reports.agreement.six_views import AgreementView

KEY_COLUMNS = ("item_id", "row", "source_id", "id", "item", "idx", "index")  # in order of precedence
# Other names that may identify the item: `question_id`, `sampleIdx`, `uuid`, or the unnamed index that pandas writes.
_POSSIBLE_KEY_COLUMN = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|idx|index|no|number)|u?uid|qid|column 1|unnamed: 0|__index_level_0__)"
    r"|.*[a-z](?:Id|ID|Idx|Index)"
)
_COLUMN_ALIASES = {
    "result": ("result", "prediction"),
    "generated_text": ("generated_text",),
    "response": ("response",),  # a judge's reply or, beside a score, possibly the answer that was scored
    "score": ("score", "step_scores", "scores", "step_rewards", "reward"),
}
COLUMN_NAMES = [*KEY_COLUMNS, *(name for column_names in _COLUMN_ALIASES.values() for name in column_names)]
_KEY_BY_NORMALIZED_NAME = {normalize_column_name(key): key for key in KEY_COLUMNS}


class PredictionRow(NamedTuple):
    line: int
    keys: dict[str, str]  # the non-empty values of KEY_COLUMNS and of other columns that may identify the item
    values: dict[str, Any]  # by key of `_COLUMN_ALIASES`; None if the row has the column but leaves it empty


class Prediction(NamedTuple):
    label: str
    text: str  # the reply or score that `label` was parsed from


def iter_prediction_rows(path: Path, read_context: ReadContext) -> Iterator[PredictionRow]:
    """Yield the rows of `path`. Raise UserError on an unreadable row: skipping it would bias the model's score."""
    detect_layout = cache(_detect_layout)
    for row in read_rows(path, COLUMN_NAMES, read_context):
        if isinstance(row, Rejection):
            raise build_line_error(row.line, row.reason)
        columns_by_role, column_by_key = detect_layout(tuple(row.values))
        if not columns_by_role:
            message = _("A row needs a result, a generated_text, a score or step_scores. This one has: %(columns)s.")
            raise build_line_error(row.line, message % {"columns": ", ".join(row.values)[:300]})
        if read_context.repeated_columns:
            for column in [*column_by_key.values(), *(columns[0] for columns in columns_by_role.values())]:
                read_context.check_unambiguous(row.values, column)
        values = {
            role: next((row.values[name] for name in columns if not is_blank(row.values[name])), None)
            for role, columns in columns_by_role.items()
        }
        keys = {key: text for key, name in column_by_key.items() if (text := to_text(row.values[name]).strip())}
        yield PredictionRow(row.line, keys, values)


def parse_predictions(rows: Sequence[PredictionRow], task: AgreementView, threshold: float | None) -> list[Prediction]:
    """Return the prediction in each of `rows`. A score counts only where the file gives no labels or replies, so that
    an unrelated score never replaces one, even an empty one.
    """
    parse_cached_result = cache(partial(parse_result, task))
    filled_roles = {role for row in rows for role, value in row.values.items() if value is not None}
    if not filled_roles:
        raise UserError(_("The file holds no predictions."))
    label_roles = filled_roles - {"score"}
    if {"score", "response"} <= filled_roles and not _are_replies(rows, task):
        label_roles.remove("response")
    score_by_index = {
        index: parse_score(row.values["score"])
        for index, row in enumerate(rows)
        if row.values.get("score") is not None and label_roles.isdisjoint(row.values)
    }
    if score_by_index and task.granularity != "detection":
        message = _("A score cannot name a type of error. Choose a detection task.")
        raise build_line_error(rows[min(score_by_index)].line, message)
    threshold = resolve_threshold(score_by_index.values(), threshold)
    predictions = []
    for index, (_line, _keys, values) in enumerate(rows):
        reply = to_text(values.get("generated_text"))
        if not reply and "generated_text" not in label_roles.intersection(values):
            reply = to_text(values.get("response"))
        if index in score_by_index:
            label, reply = classify_score(score_by_index[index], threshold), reply or to_text(values["score"])
        elif values.get("result") is not None:
            label = parse_cached_result(to_text(values["result"]))
        else:
            label = parse_reply(task, reply) if label_roles else OTHER
        predictions.append(Prediction(label, reply))
    return predictions


def build_line_error(line: int, message: str) -> UserError:
    return UserError(_("Line %(line)d: %(problem)s") % {"line": line, "problem": message})


def _detect_layout(column_names: tuple[str, ...]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Return the columns of each role that `column_names` has, and the column of each key."""
    name_by_normalized_name = {normalize_column_name(name): name for name in column_names}
    columns_by_role = {
        role: columns
        for role, aliases in _COLUMN_ALIASES.items()
        if (columns := list(filter(None, map(name_by_normalized_name.get, map(normalize_column_name, aliases)))))
    }
    column_by_key = {
        _KEY_BY_NORMALIZED_NAME.get(normalized_name, name): name
        for normalized_name, name in name_by_normalized_name.items()
        if normalized_name in _KEY_BY_NORMALIZED_NAME or _POSSIBLE_KEY_COLUMN.fullmatch(name[:100])
    }
    return columns_by_role, column_by_key


def _are_replies(rows: Sequence[PredictionRow], task: AgreementView) -> bool:
    """Return whether at least half of the first responses in `rows` state a label."""
    responses = [to_text(response) for row in rows if (response := row.values.get("response")) is not None][:200]
    return 2 * sum(parse_reply(task, response) != OTHER for response in responses) >= len(responses)
