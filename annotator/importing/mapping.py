"""Chooses which column is the question, the answer, the reference answer and the id."""

import shlex
from collections.abc import Iterable, Sequence

from annotator.importing.columns import resolve_column_name
from annotator.importing.readers import normalize_column_name
from mathvet.errors import UserError
from mathvet.translation import gettext as _

MAPPING_FIELDS = ("question", "answer", "reference_answer", "id")

# In order of priority. Matching ignores case, spaces, hyphens and underscores.
KNOWN_COLUMNS = {
    "question": """
        body+question question problem query messages.user conversations.user conversation.user prompt.user
        instruction+input instruction prompt input question_text problem_text problem_statement questions problems
        original_text chosen.user 问题 题目 题干
    """.split(),  # noqa: SIM905
    "answer": """
        model_output_steps generated_solution model_solution model_response model_output model_answer response
        messages.assistant conversations.assistant conversation.assistant solution output completion.assistant
        completion generation generated_cot rationale reasoning steps solution_steps completions answer answers
        chosen.assistant chosen extra_info.answer 解答 解析 回答 答案 equation
    """.split(),  # noqa: SIM905
    "reference_answer": """
        reference_answer ground_truth_answer expected_answer golden_answer gold_answer correct_answer gt_answer
        reward_model.ground_truth ground_truth final_answer golden gold reference target 参考答案 标准答案 answer 答案
        ans
    """.split(),  # noqa: SIM905
    "id": "id uuid unique_id uid problem_id question_id item_id idx 编号".split(),  # noqa: SIM905
}
KNOWN_COLUMN_NAMES = {name for names in KNOWN_COLUMNS.values() for name in names}
# matched only if the value is a list; otherwise it is a count
_LIST_ONLY_COLUMNS = {"steps", "solution_steps", "completions"}

ColumnMapping = dict[str, str]  # field -> column; "" means that the field is unmapped


class MappingError(UserError):
    pass


def guess_mapping(columns: Sequence[str], explicit_mapping: ColumnMapping) -> ColumnMapping:
    """Return `explicit_mapping` with its missing fields inferred from `columns`. No inferred column is used for two
    fields.
    """
    column_by_key = {normalize_column_name(column): column for column in reversed(columns)}
    mapping = dict(explicit_mapping)
    if {"answer", "referenceanswer"} <= column_by_key.keys() and column_by_key[
        "answer"
    ] not in explicit_mapping.values():
        mapping.setdefault("answer", column_by_key["answer"])  # MathVet's own column names take priority
    if {"output", "type"} <= column_by_key.keys() and not any(
        _iter_matching_columns(KNOWN_COLUMNS["question"], column_by_key)
    ):
        mapping.setdefault("question", column_by_key["output"])  # MathDebugger's question files
    for field in MAPPING_FIELDS:
        used_columns = {part for column in mapping.values() for part in column.split("+")}
        candidates = (
            candidate
            for candidate in _iter_matching_columns(KNOWN_COLUMNS[field], column_by_key)
            if used_columns.isdisjoint(candidate.split("+"))
        )
        mapping.setdefault(field, next(candidates, ""))
    return {field: mapping[field] for field in MAPPING_FIELDS}


def _iter_matching_columns(names: Iterable[str], column_by_key: dict[str, str]) -> Iterable[str]:
    for name in names:
        keys = [normalize_column_name(part) for part in name.split("+")]
        if all(key in column_by_key for key in keys) and (
            name not in _LIST_ONLY_COLUMNS or f"{keys[0]}.0" in column_by_key
        ):
            yield "+".join(column_by_key[key] for key in keys)


def parse_mapping(pairs: Iterable[str]) -> ColumnMapping:
    """Parse `pairs` of the form `FIELD=COLUMN`, as passed to the command and the API."""
    mapping = {}
    for pair in pairs:
        field, separator, column = pair.partition("=")
        if not separator or field not in MAPPING_FIELDS:
            message = _("Write a mapping as FIELD=COLUMN, not as “%(given)s”. The fields are: %(fields)s.")
            raise UserError(message % {"given": pair, "fields": ", ".join(MAPPING_FIELDS)})
        mapping[field] = column
    return mapping


def validate_mapping(columns: Sequence[str], explicit_mapping: ColumnMapping) -> ColumnMapping:
    """Return `explicit_mapping` with each name resolved to an entry of `columns`. Raise `MappingError` for an unknown
    name.
    """
    mapping = {}
    for field, name in explicit_mapping.items():
        role = "user" if field == "question" else "assistant"
        column = (resolve_column_name(columns, f"{name}.{role}") or resolve_column_name(columns, name)) if name else ""
        if column is None:
            message = _("The file has no column called %(name)s. Its columns are: %(columns)s.")
            raise MappingError(message % {"name": name, "columns": _format_columns(columns)})
        mapping[field] = column
    return mapping


def build_no_question_error(columns: Sequence[str], suggested_column: str) -> MappingError:
    message = _(
        "It is not clear which column holds the question. The columns are: %(columns)s. "
        "Name it, for example with --map %(example)s. The other fields are answer, reference_answer and id."
    )
    return MappingError(
        message % {"columns": _format_columns(columns), "example": shlex.quote(f"question={suggested_column}")}
    )


def _format_columns(columns: Sequence[str]) -> str:
    return ", ".join(column[:60] for column in columns[:60]) + (", …" if len(columns) > 60 else "")
