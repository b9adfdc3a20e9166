"""Parses a task's expected answer as its author wrote it, before bash or Python interpret quotes and escapes.

Generators insert the answer between quotes without escaping, so one file does not always show where it ends. The
solution and the verifier each contain a copy, and the answer is unambiguous when the copies agree.
"""

import json
import re
from dataclasses import dataclass

from mathvet.math.final_values import extract_conclusion
from sandbox.bundles import Files
from sandbox.verifiers.repair.verifier.final_value import extract_final_value

SOLUTION_SCRIPT_PATH, TEST_SH_PATH, TEST_PY_PATH = "solution/solve.sh", "tests/test.sh", "tests/test_state.py"
SOLUTION_DATA_PATH, EXPECTED_DATA_PATH = "solution/answer.txt", "tests/expected_answer.txt"
ORIGINAL_TEST_SH_PATH = "tests/original_test.sh"
MAX_SCRIPT_BYTES = 2**16

_FILE_NAME = r"\w[\w.-]*"
_REDIRECTION = rf" ?> ?(?:/app/|\./)?(?P<file>{_FILE_NAME})"
_DELIMITER = r"""<< ?(?P<quote>['"]?)(?P<end>\w+)(?P=quote)"""
_HERE_DOCUMENT = r"\n(?P<answer>(?:(?!\n(?P=end)\n).)*)\n(?P=end)"
_PREAMBLE = re.compile(r"(?:[ \t]*(?:#.*|set -[a-z]+(?: pipefail)?|cd /app|mkdir -p /app)?\n)*+")
_WRITE_COMMANDS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"""(?:echo(?: -n)?|printf ["']%s(?:\\n)?["']) "(?P<answer>.*)"{_REDIRECTION}""",
        rf"""(?:echo(?: -n)?|printf ["']%s(?:\\n)?["']) (?P<quote>')(?P<answer>[^']*)'{_REDIRECTION}""",
        rf"""(?:echo(?: -n)?|printf ["']%s(?:\\n)?["']) (?P<answer>-?\d[\d.,/]*+|[A-Za-z]++)(?= ){_REDIRECTION}""",
        rf"cat{_REDIRECTION} ?{_DELIMITER}{_HERE_DOCUMENT}",
        rf"cat ?{_DELIMITER}{_REDIRECTION}{_HERE_DOCUMENT}",
    )
]
_COPY_COMMAND = re.compile(rf"cat /{re.escape(SOLUTION_DATA_PATH)}{_REDIRECTION}")
_SCRIPT_NAME = re.compile(r"(?<![\w.-])[\w-]++\.py\b")
_ASSIGNMENT = re.compile(r"^[ \t]*(?P<name>expected\w{0,30}) ?= ?(?=\")", re.MULTILINE | re.IGNORECASE)
_COMPUTED_VALUE = re.compile(r"\$[({]|`|^/")  # a shell substitution, or the path of a file with the answer
_ESCAPED_TEX = re.compile(r"\\\\(?:[dt]?frac|sqrt|text|pi|begin|left|cdot|times|infty|circ|mathrm)(?![a-z])")


@dataclass(frozen=True, slots=True)
class SolutionOutput:
    """The answer that a single-command solution writes, and the name of the file that it writes to."""

    answer: str
    file: str
    source_path: str = SOLUTION_SCRIPT_PATH  # the file that contains `answer`
    is_interpolated: bool = False  # True if bash may expand or unquote a part of `answer`


@dataclass(frozen=True, slots=True)
class AnswerLiteral:
    """A verifier's answer literal, and the verifier's source with that literal replaced by an empty string."""

    answer: str
    stripped_script: str


def read_script(files: Files, name: str) -> str:
    """Return the text of the file `name`, or "" if it is missing or larger than MAX_SCRIPT_BYTES."""
    data = files.get(name, b"")
    return data.decode(errors="replace") if len(data) <= MAX_SCRIPT_BYTES else ""


def parse_expected_answer(files: Files) -> str | None:
    """Return the task's expected answer, or None if there is no single answer or its files disagree."""
    if uses_data_file(files):
        return files[EXPECTED_DATA_PATH].decode(errors="replace").removesuffix("\n")
    solution_output = parse_solution_output(files)
    answers = {literal.answer for literal in parse_verifier_literals(files).values()}
    if len(answers) != 1:
        return None
    answer = answers.pop()
    if solution_output and _unescape_tex(solution_output.answer) != _unescape_tex(answer):
        return None
    if not solution_output and "\n" not in answer and '"' in answer:
        return None  # possibly an expression, such as "a" or "b", with no second copy to compare
    # A replacement character may stand for bytes that were not UTF-8.
    is_undecodable = "\ufffd" in answer and not any(answer.encode(errors="replace") in data for data in files.values())
    return None if is_undecodable or re.search("[\ud800-\udfff]", answer) else _unescape_tex(answer)


def parse_answer_copies(files: Files) -> dict[str, str]:
    """Return, by path, each literal copy of the answer in the solution and the verifier. They may disagree."""
    literals = {name: literal.answer for name, literal in parse_verifier_literals(files).items()}
    if solution_output := parse_solution_output(files):
        is_worked = uses_final_value(files) or not (literals or uses_data_file(files))
        answer = solution_output.answer
        literals[solution_output.source_path] = extract_final_value(answer) if is_worked else answer
    copies = {name: answer for name, answer in literals.items() if not _COMPUTED_VALUE.search(answer)}
    if uses_data_file(files):
        copies[EXPECTED_DATA_PATH] = files[EXPECTED_DATA_PATH].decode(errors="replace")
    if SOLUTION_DATA_PATH in files and f"/{SOLUTION_DATA_PATH}" in read_script(files, SOLUTION_SCRIPT_PATH):
        copies[SOLUTION_DATA_PATH] = files[SOLUTION_DATA_PATH].decode(errors="replace")
    return copies


def parse_solution_value(files: Files) -> str | None:
    """Return the final value of the text that the solution writes, or None if it is computed or not definite."""
    solution_output = parse_solution_output(files)
    if not solution_output or "\ufffd" in solution_output.answer:
        return None
    text = solution_output.answer
    if solution_output.is_interpolated and re.search(r'["`]|\$[({\w]', text):
        return None
    value, conclusion = extract_final_value(text), extract_conclusion(text)
    if value == " ".join(text.split()):
        # Text with no box or marker must be a value, and not a word such as "done".
        is_definite = conclusion.is_bare and bool(re.search(r"[\d\\]|^\(?[A-J]\)?$", value))
    else:
        is_definite = conclusion.is_marked and (bool(conclusion.parts) or extract_conclusion(value).is_bare)
    return _unescape_tex(value) if is_definite and len(conclusion.values) == 1 else None


def is_wrapped(files: Files) -> bool:
    return ORIGINAL_TEST_SH_PATH in files and f"/{ORIGINAL_TEST_SH_PATH}" in read_script(files, TEST_SH_PATH)


def list_verifier_scripts(files: Files) -> list[str]:
    """Return the paths of test.sh, test_state.py and the Python files in tests/ that test.sh names."""
    entry_path = ORIGINAL_TEST_SH_PATH if is_wrapped(files) else TEST_SH_PATH
    named_paths = {f"tests/{name}" for name in _SCRIPT_NAME.findall(read_script(files, entry_path))}
    paths = [TEST_SH_PATH, entry_path, TEST_PY_PATH, *sorted(named_paths & files.keys())]
    return list(dict.fromkeys(paths))


def uses_final_value(files: Files) -> bool:
    return uses_data_file(files) and "from final_value import" in read_script(files, TEST_PY_PATH)


def uses_data_file(files: Files) -> bool:
    return EXPECTED_DATA_PATH in files and "expected_answer.txt" in read_script(files, TEST_PY_PATH)


def get_answer_filename(files: Files) -> str:
    """Return the name of the file in /app that the verifier reads the answer from."""
    if solution_output := parse_solution_output(files):
        return solution_output.file
    scripts = "\n".join(read_script(files, name) for name in list_verifier_scripts(files))
    filenames = set(re.findall(rf"/app/({_FILE_NAME}\.\w+)", scripts))
    return filenames.pop() if len(filenames) == 1 else "answer.txt"


def parse_solution_output(files: Files) -> SolutionOutput | None:
    script = read_script(files, SOLUTION_SCRIPT_PATH)
    preamble = _PREAMBLE.match(script)
    command = script[preamble.end() if preamble else 0 :].rstrip()
    if SOLUTION_DATA_PATH in files and (copy := _COPY_COMMAND.fullmatch(command)):
        answer = files[SOLUTION_DATA_PATH].decode(errors="replace").removesuffix("\n")
        return SolutionOutput(answer, copy["file"], SOLUTION_DATA_PATH)
    match = next(filter(None, (pattern.fullmatch(command) for pattern in _WRITE_COMMANDS)), None)
    if not match:
        return None
    is_interpolated = not match.groupdict().get("quote") and bool(re.search(r'["`$]|\\\\|\\$', match["answer"]))
    return SolutionOutput(match["answer"], match["file"], is_interpolated=is_interpolated)


def parse_verifier_literals(files: Files) -> dict[str, AnswerLiteral]:
    solution_output = parse_solution_output(files)
    literals = {
        name: _parse_literal(read_script(files, name), solution_output) for name in list_verifier_scripts(files)
    }
    return {name: literal for name, literal in literals.items() if literal}


def _parse_literal(text: str, solution_output: SolutionOutput | None) -> AnswerLiteral | None:
    assignment = _ASSIGNMENT.search(text)
    if not assignment:
        return None
    before, after = text[: assignment.end()], text[assignment.end() :]
    if solution_output and after.startswith(f'"{solution_output.answer}"\n'):
        answer, source = solution_output.answer, f'"{solution_output.answer}"'
    else:
        source = after.partition("\n")[0].rstrip()
        if len(source) < 2 or not source.endswith('"'):
            return None
        answer = source[1:-1]
        if before.endswith("EXPECTED = "):  # in this verifier format the literal is a JSON string
            try:
                answer = json.loads(source)
            except ValueError:
                return None
    remainder = after[len(source) :]
    return None if _ASSIGNMENT.search(remainder) else AnswerLiteral(answer, f'{before}""{remainder}')


def _unescape_tex(answer: str) -> str:
    r"""`\\frac` was escaped by its author and means `\frac`. A matrix's `\\` among single backslashes was not."""
    if _ESCAPED_TEX.search(answer) and "\\" not in answer.replace("\\\\", ""):
        return answer.replace("\\\\", "\\")
    return answer
