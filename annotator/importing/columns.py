"""Lists the columns of a row and reads their values.

A column is a name (`problem`), a path (`reward_model.ground_truth`, `responses.0`), one role of a conversation
(`messages.user`, `messages.assistant`), or a concatenation of these (`instruction+input`).
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from annotator.importing.readers import normalize_column_name, to_text
from annotator.importing.readers.rows import decode_json

PARAGRAPH_SEPARATOR = "\n\n"
ROLE_ALIASES = {"user": ("user", "human", "prompter"), "assistant": ("assistant", "gpt", "model", "bot")}
MAX_LISTED_DEPTH = 3
MAX_LISTED_ELEMENTS = 4


def list_columns(rows: Iterable[dict[str, Any]]) -> list[str]:
    return list(
        dict.fromkeys(path for row in rows for name, value in row.items() for path in _iter_paths(name, value, 1))
    )


def _iter_paths(path: str, value: Any, depth: int) -> Iterator[str]:
    decoded = decode_json_cell(value)
    if _is_conversation(decoded):
        yield from (f"{path}.{role}" for role in ROLE_ALIASES if _get_role_text(decoded, role) is not None)
        return
    contains_objects = isinstance(decoded, list) and any(isinstance(element, dict) for element in decoded)
    if isinstance(value, str) or not (contains_objects or isinstance(decoded, dict)):
        yield path
    if depth < MAX_LISTED_DEPTH and isinstance(decoded, (dict, list)):
        for name, child in decoded.items() if isinstance(decoded, dict) else enumerate(decoded[:MAX_LISTED_ELEMENTS]):
            yield from _iter_paths(f"{path}.{name}", child, depth + 1)


def resolve_column_name(columns: Iterable[str], name: str) -> str | None:
    """Return the entry of `columns` that matches `name` exactly or after normalization, or None. Each part of `a+b` is
    resolved separately.
    """
    columns, key = list(columns), normalize_column_name(name)
    if name in columns:
        return name
    if matching_column := next((column for column in columns if normalize_column_name(column) == key), None):
        return matching_column
    parts = [resolve_column_name(columns, part) for part in name.split("+")] if "+" in name else [None]
    return None if None in parts else "+".join(map(str, parts))


def get_column_value(row: dict[str, Any], column: str) -> Any:
    """Return the value at path `column` in `row`, or None."""
    if not column:
        return None
    if column in row:
        return row[column]
    if "+" in column:
        texts = (to_text(get_column_value(row, part)) for part in column.split("+"))
        return PARAGRAPH_SEPARATOR.join(text for text in texts if text.strip())
    value: Any = row
    for segment in column.split("."):
        value = decode_json_cell(value)
        if isinstance(value, dict):
            value = value.get(segment)
        elif isinstance(value, list) and segment in ROLE_ALIASES:
            value = _get_role_text(value, segment)
        elif isinstance(value, list) and segment.isdecimal() and int(segment) < len(value):
            value = value[int(segment)]
        else:
            return None
    return value


def decode_json_cell(value: Any) -> Any:
    """Decode `value` if it is a JSON list or object in a string, as in a spreadsheet cell. Otherwise return it
    unchanged.
    """
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            return decode_json(value)
        except msgspec.MsgspecError, RecursionError:
            return value
    return value


def has_multiple_user_messages(row: dict[str, Any], column: str) -> bool:
    path, _dot, role = column.rpartition(".")
    messages = decode_json_cell(get_column_value(row, path)) if role == "user" else None
    return isinstance(messages, list) and sum(_get_role(message) in ROLE_ALIASES["user"] for message in messages) > 1


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_get_role, value))


def _get_role(message: Any) -> str:
    return to_text(message.get("role") or message.get("from")).lower() if isinstance(message, dict) else ""


def _get_role_text(messages: list[Any], role: str) -> str | None:
    """Return the first user message if `role` is "user", else all the assistant's replies to it, joined. Return None if
    there is none.
    """
    replies, has_user_message = list[str](), False
    for message in messages:
        if _get_role(message) in ROLE_ALIASES["user"]:
            if role == "user":
                return _get_message_text(message)
            if replies:
                break
            has_user_message = True
        elif _get_role(message) in ROLE_ALIASES["assistant"] and (has_user_message or len(messages) == 1):
            replies.append(_get_message_text(message))
    return PARAGRAPH_SEPARATOR.join(filter(None, replies)) if replies and role == "assistant" else None


def _get_message_text(message: dict[str, Any]) -> str:
    content = message.get("content") or message.get("value") or message.get("text")
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return PARAGRAPH_SEPARATOR.join(to_text(part) for part in parts if part is not None)
    return to_text(content)
