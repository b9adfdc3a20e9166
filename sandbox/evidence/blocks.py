"""Finds an answer's Python programs, and the output that it claims for each."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

_BLOCK_START = re.compile(
    r"(?<![`~])(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<language>[\w+-]*+)[ \t]*+\n"
    r"|<(?P<tag>llm-code|llm-code-output|python|output|interpreter)>"
)
_PYTHON_LANGUAGES = {"python", "python3", "py", "ipython", "llm-code"}
_OUTPUT_LANGUAGES = {"output", "stdout", "result", "llm-code-output", "interpreter"}
_PLAIN_TEXT_LANGUAGES = {"", "text", "txt", "plaintext", "console"}
# A plain text block is a claimed output only if a single line such as "Output:" separates it from the program.
_OUTPUT_HEADING = re.compile(r"[^\n]{0,80}(output|prints|输出|运行结果)[^\n]{0,40}", re.IGNORECASE)


@dataclass
class Program:
    source: str
    claimed: str | None = None


def find_programs(answer: str) -> list[Program]:
    programs: list[Program] = []
    expects_output = False
    for language, body, preceding_text in _iter_blocks(answer.replace("\r\n", "\n")):
        is_output = language in _OUTPUT_LANGUAGES or (
            language in _PLAIN_TEXT_LANGUAGES and _OUTPUT_HEADING.fullmatch(preceding_text.strip())
        )
        if language in _PYTHON_LANGUAGES:
            programs.append(Program(body))
        elif is_output and expects_output:
            programs[-1].claimed = body
        expects_output = language in _PYTHON_LANGUAGES
    return programs


def _iter_blocks(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield (language, body, text since the previous block) for each code block in `text`."""
    position = 0
    while opening := _BLOCK_START.search(text, position):
        closing_delimiter = opening["fence"] or f"</{opening['tag']}>"
        end = text.find(closing_delimiter, opening.end())
        if end < 0:
            return  # The answer is truncated, and an incomplete program is no evidence.
        body = text[opening.end() : end]
        # Dedent a block inside a list item. If the fence is not indented, the indentation belongs to the program.
        preceding_text = text[position : opening.start()]
        if preceding_text.rpartition("\n")[2].isspace():
            body = textwrap.dedent(body)
        language = (opening["tag"] or opening["language"]).lower()
        yield language, body.lstrip("\n").rstrip(), preceding_text
        position = end + len(closing_delimiter)
