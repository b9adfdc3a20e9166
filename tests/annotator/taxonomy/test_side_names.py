"""Code that names a side, or takes labels by position, would ignore a side that is added to the table."""

import re
from pathlib import Path

import pytest

from annotator.taxonomy import SIDES

pytestmark = pytest.mark.no_database

REPOSITORY_ROOT = Path(__file__).parents[3]
SOURCE_DIRECTORIES = ("mathvet", "annotator", "sandbox", "review", "templates", "static/js", "static/css")
EXEMPT_PATHS = {
    "annotator/taxonomy/sides.py",  # the table
    "review/exports/formats/mathdebugger.py",  # by definition about a question and an answer
    "templates/annotator/importing/add_votes.html",  # shows an example file
    "templates/annotator/judging/text.html",  # the page part of each side
}

# A side's name alone is allowed, because it is also the name of a text field.
_NAME = f"(?:{'|'.join(SIDES)})"
_QUOTED_NAME = f"""["']{_NAME}["']"""
SIDE_USE_PATTERN = re.compile(
    "|".join(
        [
            *(rf"(?<![a-z]){side.column}(?![a-z])" for side in SIDES.values()),
            rf"""["']{_NAME}_(?:detection|type)["']""",
            rf"(?:labels|verdict|consensus|vote|gold|SIDES)\.{_NAME}\b",
            rf"(?:SIDES|VIEWS)(?:\[|\.get\(){_QUOTED_NAME}",
            rf"side(?:\.name)?\W*(?:==|!=|=|in|or) ?[(\[{{]?{_QUOTED_NAME}",
            rf"\b{_NAME}-side\b",
            r"\bLabels\((?![)*]|_LabelFields)",  # explicit arguments
            r"\b(?:labels|verdict|vote|codes|LABEL_COLUMNS|SIDE_COLUMNS)\[-?\d*(?::|\])",  # an index or a slice
        ]
    )
)


@pytest.mark.parametrize(
    "line",
    [
        'values_list("item__answer_label")',
        "{% if item.question_label %}",
        'task or "answer_detection"',
        "if verdict.answer == CORRECT:",
        'VIEWS["question"]',
        '{% if figures.side == "question" %}',
        'elements["answer-side"]',
        "Labels(question, answer)",
        "labels[:2] != other",
        "labels[0]",
    ],
)
def test_pattern_detects_side_use(line):
    assert SIDE_USE_PATTERN.search(line)


def test_only_the_table_names_a_side():
    paths = [
        path.relative_to(REPOSITORY_ROOT)
        for directory in SOURCE_DIRECTORIES
        for path in (REPOSITORY_ROOT / directory).rglob("*")
        if path.suffix in (".py", ".html", ".js", ".css") and "migrations" not in path.parts
    ]
    assert set(map(Path, EXEMPT_PATHS)) < set(paths)
    matches = [
        f"{path}:{line_number}: {match[0]}"
        for path in paths
        if path.as_posix() not in EXEMPT_PATHS
        for line_number, line in enumerate((REPOSITORY_ROOT / path).read_text().splitlines(), 1)
        if (match := SIDE_USE_PATTERN.search(line))
    ]
    assert matches == []
