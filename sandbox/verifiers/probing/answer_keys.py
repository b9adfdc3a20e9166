"""Reads the expected answer from a task's files, and finds the environment files that disclose it."""

import json
import re
from pathlib import PurePosixPath

from sandbox.bundles import Files
from sandbox.verifiers.repair import get_answer_filename, parse_expected_answer

MAX_DATA_FILE_BYTES = 2**16

_KEY_NAME = r"(?:(?:expected|gold|correct|reference|final)[_ -]?(?:answer|value|result)|answer|expected|ground_truth)"
_KEY_FILENAME = re.compile(r"answer|expected|solution|gold|ground_truth|(?<![a-z])key", re.IGNORECASE)
_WORKING_DIRECTORY_FILE = re.compile(r"/app/(\w[\w-]*(?:\.\w+)+)")


def find_expected_answer(files: Files) -> str | None:
    """Return the verifier's answer literal, or else the one answer in the data files under tests/, or None."""
    if (literal := parse_expected_answer(files)) is not None:
        return literal
    answers = {
        answer.strip()
        for name, data in files.items()
        if name.startswith("tests/") and len(data) <= MAX_DATA_FILE_BYTES
        for answer in _parse_data_file(PurePosixPath(name), data)
    }
    return (answers.pop() or None) if len(answers) == 1 else None


def _parse_data_file(path: PurePosixPath, data: bytes) -> list[str]:
    try:
        if path.suffix in ("", ".txt") and re.fullmatch(_KEY_NAME, path.stem, re.IGNORECASE):
            return [data.decode()]
        document = json.loads(data, parse_int=str, parse_float=str) if path.suffix == ".json" else None
    except ValueError, RecursionError:
        return []
    if not isinstance(document, dict):
        return []
    return [
        value.encode(errors="replace").decode()
        for name, value in document.items()
        if isinstance(value, str) and re.fullmatch(_KEY_NAME, name, re.IGNORECASE)
    ]


def read_contract_text(files: Files) -> str:
    """Return the instruction and the verifier's files, which together define the answer's file and format."""
    return "\n".join(
        data[:MAX_DATA_FILE_BYTES].decode(errors="replace")
        for name, data in files.items()
        if name == "instruction.md" or name.startswith("tests/")
    )


def find_answer_filename(files: Files) -> str:
    """Return the name of the answer file in the working directory, as far as the task's text shows it."""
    filename, contract_text = get_answer_filename(files), read_contract_text(files)
    mentioned_names = set(_WORKING_DIRECTORY_FILE.findall(contract_text))
    return mentioned_names.pop() if filename not in contract_text and len(mentioned_names) == 1 else filename


def build_token_pattern(answer: str) -> str:
    """Return a regular expression for `answer` where it is not a part of a longer number or word."""
    return rf"(?<![\w.-]){re.escape(answer)}(?!\w|[.,]\d)"


def list_disclosing_contents(files: Files, answer: str) -> list[bytes]:
    """Return the contents of the environment's files that present `answer` as the answer, and not as input data."""
    token = build_token_pattern(answer)
    labelled_answer = re.compile(
        rf"""(?i:{_KEY_NAME})\w{{0,20}}["']?(?: is|\s*+[:=])\s*+["']?{token}|boxed\{{{token}\}}"""
    )
    private_contents = {data for name, data in files.items() if name.startswith(("tests/", "solution/"))}
    contents = []
    for name, data in files.items():
        if not name.startswith("environment/"):
            continue
        text = data[:MAX_DATA_FILE_BYTES].decode(errors="replace")
        if name == "environment/Dockerfile":
            if re.search(rf"""(?:echo|printf) ["']?{token}["']? *>""", text):
                contents += [answer.encode(), f"{answer}\n".encode()]
        elif (
            text.strip() == answer
            or labelled_answer.search(text)
            or (_KEY_FILENAME.search(name) and re.search(token, text))
            or (data in private_contents and re.search(rf"""["']{token}["']""", text) and name.endswith((".py", ".sh")))
        ):
            contents.append(data)
    return contents
