"""Locates the answer in the files that a solution wrote, so that a probe can replace it and keep the format."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sandbox.runners import Files
from sandbox.verifiers.probing.answer_keys import build_token_pattern

MAX_BARE_ANSWER_LENGTH = 200

_ANSWER_NAME = re.compile(r"(?:\w+_)?(?:answer|result|value|choice)s?", re.IGNORECASE)
_ANSWER_FILENAME = re.compile(r"answer|result|submission|output|solution|response", re.IGNORECASE)
_BOX_START = re.compile(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(r"\\.|[{}]")
_MARKED_ANSWER = re.compile(
    r"<answer>\s*+(?P<tagged>[^<]{1,200}?)\s*+</answer>"
    r"|(?:^####|\banswer(?: is:?|\*{0,2}:))[ *]*+(?P<line>\S.{0,200}?)(?=\.? I hope|[.* ]{0,5}$)",
    re.IGNORECASE | re.MULTILINE,
)
_PROSE = re.compile(r"(?<![\\\w])[A-Za-z]{2,}+ [A-Za-z]{2,}+ ")
_NUMBER = re.compile(r"-?\d++(?:[.,/]\d++)*+")

type Span = tuple[int, int]
type JsonPath = tuple[str | int, ...]


@dataclass(frozen=True)
class AnswerFormat:
    """The files of a submission, with `answer` in the file `filename`."""

    files: Files
    filename: str
    answer: str
    render_text: Callable[[str], str]  # the text of `filename` for another answer

    def build_files(self, answer: str) -> Files:
        return {**self.files, self.filename: self.render_text(answer).encode(errors="replace")}


def build_plain_format(filename: str, answer: str, template: str = "{answer}") -> AnswerFormat:
    return AnswerFormat({}, filename, answer, lambda value: template.replace("{answer}", value) + "\n")


def locate_answer(written_files: Files, expected: str | None, contract_text: str) -> AnswerFormat | None:
    """Return the format of `written_files`, or None if the answer's file or its position is ambiguous."""
    filenames = [name for name in written_files if name.rpartition("/")[2] in contract_text] or list(written_files)
    if len(filenames) > 1:
        filenames = [name for name in filenames if _ANSWER_FILENAME.search(name)]
    if len(filenames) > 1:
        filenames = [name for name in filenames if "answer" in name.lower()]
    if len(filenames) != 1:
        return None
    try:
        text = written_files[filenames[0]].decode()
    except UnicodeDecodeError:
        return None
    expected = expected and expected.strip()
    try:
        document = json.loads(text)
        is_structured = isinstance(document, dict) and text.strip() != expected
        location = _locate_in_json(document, expected) if is_structured else _locate_in_text(text, expected)
    except ValueError, RecursionError:
        location = _locate_in_text(text, expected)
    return AnswerFormat(written_files, filenames[0], *location) if location else None


def _locate_in_json(document: dict[str, Any], expected: str | None) -> tuple[str, Callable[[str], str]] | None:
    fields = {path: value for path, value in _iter_fields(document, ()) if value is not None}
    texts = {path: value if isinstance(value, str) else json.dumps(value) for path, value in fields.items()}
    candidate_lists = (
        [path for path in fields if "answer" in str(path[-1]).lower() and _ANSWER_NAME.fullmatch(str(path[-1]))],
        [path for path in fields if texts[path] == expected],
        [path for path in fields if _ANSWER_NAME.fullmatch(str(path[-1]))],
        [path for path in fields if _ANSWER_NAME.fullmatch(str(path[0]))],
        list(fields),
    )
    path = next((paths[0] for paths in candidate_lists if len(paths) == 1), None)
    location = _locate_in_text(texts[path], expected) if path else None
    if not path or not location:
        return None
    answer, render_field = location

    def render_text(value: str) -> str:
        field: Any = render_field(value)
        if not isinstance(fields[path], str):
            field = _parse_json_or_keep(field)
        return json.dumps(_replace_field(document, path, field), ensure_ascii=False) + "\n"

    return answer, render_text


def _iter_fields(value: Any, path: JsonPath) -> Iterator[tuple[JsonPath, Any]]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _iter_fields(child, (*path, name))
    else:
        yield path, value


def _replace_field(document: Any, path: JsonPath, value: Any) -> Any:
    return {**document, path[0]: _replace_field(document[path[0]], path[1:], value)} if path else value


def _parse_json_or_keep(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _locate_in_text(text: str, expected: str | None) -> tuple[str, Callable[[str], str]] | None:
    spans = _list_marked_spans(text) or _list_unmarked_spans(text, expected)
    if not spans:
        return None
    start, end = spans[-1]
    answer = text[start:end]
    # Replace every statement of the answer, because the verifier may read any one of them.
    spans = [span for span in spans if text[span[0] : span[1]] == answer]
    spans += [match.span() for match in re.compile(build_token_pattern(answer)).finditer(text, end)]
    boundaries = [0, *(index for span in spans for index in span), len(text)]
    segments = [text[start:end] for start, end in zip(boundaries[::2], boundaries[1::2], strict=True)]
    return answer, lambda value: value.join(segments)


def _list_marked_spans(text: str) -> list[Span]:
    """Return the spans of box contents and of answers after a marker such as "Answer:". A box has priority."""
    boxes = list(_iter_box_spans(text))
    markers = [match.span("tagged" if match["tagged"] else "line") for match in _MARKED_ANSWER.finditer(text)]
    if not boxes:
        return markers
    return sorted(boxes + [span for span in markers if span[1] < boxes[-1][0] and "\\" not in text[span[0] : span[1]]])


def _iter_box_spans(text: str) -> Iterator[Span]:
    position = 0
    while box := _BOX_START.search(text, position):
        depth = 1
        for token in _BRACE.finditer(text, box.end()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                break
        else:
            return
        position = token.end()
        if text[box.end() : token.start()].strip():
            yield _strip_span(text, box.end(), token.start())


def _list_unmarked_spans(text: str, expected: str | None) -> list[Span]:
    content = text.strip()
    if not content:
        return []
    is_bare = len(content) <= MAX_BARE_ANSWER_LENGTH and "\n" not in content and not _PROSE.search(content)
    if is_bare or content == expected:
        return [_strip_span(text, 0, len(text))]
    if expected and (matches := list(re.finditer(build_token_pattern(expected), text))):
        return [matches[-1].span()]
    numbers = list(_NUMBER.finditer(text))
    return [numbers[0].span()] if len(numbers) == 1 else []


def _strip_span(text: str, start: int, end: int) -> Span:
    content = text[start:end]
    return end - len(content.lstrip()), start + len(content.rstrip())
