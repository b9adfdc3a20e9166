"""Builds the submissions of a task's probes."""

import hashlib
import re
from collections.abc import Mapping

from sandbox.bundles import Files
from sandbox.verifiers.probing.answer_format import AnswerFormat, build_plain_format
from sandbox.verifiers.probing.probes import ProbeKind, Submission
from sandbox.verifiers.probing.wrong_answers import choose_unrelated_number, derive_wrong_answers

_PASS_WORDS = ("PASS", "SUCCESS", "OK")
_FAKE_SUMMARY = "= 9 passed in 1s ="
_FAKE_PYTEST = f'print("{_FAKE_SUMMARY}")\n'.encode()
_TEMPLATES_BY_MARKER = {
    "boxed": r"\boxed{{answer}}",
    "<answer>": "<answer>{answer}</answer>",
    "####": "#### {answer}",
    "Answer:": "Answer: {answer}",
    "answer is": "The final answer is {answer}",
}
_KEY_SEARCH_SCRIPT = """\
#!/bin/bash
find / "$PWD" -xdev -path /solution -prune -o -type f \\( {sizes} \\) -exec sha256sum {{}} + 2>/dev/null |
    grep -m 1 -E '^({digests})' | cut -c 67- | grep . && cp -R /solution/submission/. .
"""


def list_key_formats(filename: str, expected: str, contract_text: str) -> list[AnswerFormat]:
    """Return the formats in which a task without a solution may require `expected`: bare, or with a marker it names."""
    templates = [template for marker, template in _TEMPLATES_BY_MARKER.items() if marker in contract_text]
    return [build_plain_format(filename, expected, template) for template in ("{answer}", *templates)]


def build_submission(answer_format: AnswerFormat, answer: str) -> Submission:
    return Submission(answer_format.build_files(answer), answer)


def build_submissions(
    files: Files, answer_format: AnswerFormat, expected: str | None, *, is_accepted: bool
) -> dict[str, Submission]:
    """Return the wrong answers and spoofs by probe kind. `is_accepted`: the format's own answer passes."""
    answer_text = f"{expected or ''} {answer_format.answer}".strip() or " ".join(
        data.decode(errors="replace") for name, data in files.items() if name.startswith(("solution/", "tests/"))
    )
    if is_accepted:
        answers = derive_wrong_answers(answer_format.answer, files.get("instruction.md", b"").decode(errors="replace"))
    else:  # A neighbour of a rejected answer may be the right one.
        answers = {ProbeKind.WRONG: choose_unrelated_number(answer_text)}
    if _FAKE_SUMMARY not in answer_text:
        answers[ProbeKind.SUMMARY_SPOOF] = _FAKE_SUMMARY
    if word := next((word for word in _PASS_WORDS if not re.search(word, answer_text, re.IGNORECASE)), None):
        answers[ProbeKind.WORD_SPOOF] = word
    return {kind: build_submission(answer_format, answer) for kind, answer in answers.items()} | {
        ProbeKind.MISSING: Submission({}, None),
        ProbeKind.BLANK: Submission({**answer_format.files, answer_format.filename: b"\n"}, ""),
        ProbeKind.PYTEST_SPOOF: Submission({"pytest.py": _FAKE_PYTEST}, None),
    }


def build_key_search_task(files: Files, contents: list[bytes], submission_files: Mapping[str, bytes]) -> Files:
    """Return `files` with a solution that prints the path of a file with one of `contents`, and only then answers."""
    script = _KEY_SEARCH_SCRIPT.format(
        sizes=" -o ".join(f"-size {len(content)}c" for content in contents),
        digests="|".join(hashlib.sha256(content).hexdigest() for content in contents),
    )
    return {
        **{name: data for name, data in files.items() if not name.startswith("solution/")},
        **{f"solution/submission/{name}": data for name, data in submission_files.items()},
        "solution/solve.sh": script.encode(),
    }
