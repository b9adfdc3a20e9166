"""Probes that alter the answer inside the solution's own files."""

import json

import pytest

from sandbox.runners import get_runner
from sandbox.verifiers.probing.analysis import audit_task
from sandbox.verifiers.probing.answer_format import locate_answer
from sandbox.verifiers.probing.answer_keys import find_expected_answer, list_disclosing_contents
from sandbox.verifiers.probing.wrong_answers import derive_wrong_answers
from tests.sandbox.task_factories import DOCKERFILE, REWARD_PATH, make_task

pytestmark = pytest.mark.no_database


def make_shell_task(solution, condition, extra_files=None):
    """Return a task with a graded signal, whose verifier accepts when the shell `condition` holds."""
    script = (
        f'if {condition}; then echo "= 2 passed in 1s ="; echo 1 > {REWARD_PATH}; exit; fi 2>/dev/null\n'
        f"echo 0 > {REWARD_PATH}\n"
        'ls answer.* >/dev/null 2>&1 && echo "= 1 failed, 1 passed in 1s =" || echo "= 2 failed in 1s ="\n'
    )
    files = make_task("", script, tests="") | {"solution/solve.sh": f"#!/bin/bash\n{solution}\n".encode()}
    if solution is None:
        del files["solution/solve.sh"]
    return files | {name: text.encode() for name, text in (extra_files or {}).items()}


@pytest.mark.parametrize(
    ("text", "expected", "altered"),
    [
        ("42\n", None, "X\n"),
        ("6 x 7 = 42, so $\\boxed{\\frac{84}{2}}$.", None, "6 x 7 = 42, so $\\boxed{X}$."),
        ("Step 1: \\boxed{1}. The final answer is 1.", None, "Step 1: \\boxed{X}. The final answer is X."),
        ("3 + 4 = 7\n#### 7\n", None, "3 + 4 = 7\n#### X\n"),
        ("<think>5</think><answer> 7 </answer>", None, "<think>5</think><answer> X </answer>"),
        ("She has 18 eggs left.", None, "She has X eggs left."),
        ("Of 20 eggs she has 18 left.", "18", "Of 20 eggs she has X left."),
        ('{"steps": 3, "answer": 42}', None, '{"steps": 3, "answer": "X"}\n'),
        ('{"id": 1, "result": {"n": "C"}}', None, '{"id": 1, "result": {"n": "X"}}\n'),
        ("Of 20 eggs she has 18 left.", None, None),
        ('{"x": 1, "y": 2}', None, None),
        ("\\boxed{4\n2", None, None),
    ],
)
def test_only_the_answer_is_replaced(text, expected, altered):
    answer_format = locate_answer({"out.txt": text.encode(), "notes.md": b"7"}, expected, "Write out.txt.")
    assert (answer_format and answer_format.build_files("X")) == (
        altered and {"out.txt": altered.encode(), "notes.md": b"7"}
    )


@pytest.mark.parametrize(
    ("answer", "wrong_answers"),
    [
        ("42", ["43", "142", "421", "-42", "42 or 43", "43 or 42"]),
        ("0", ["1", "10", "0 or 1", "1 or 0"]),
        ("-3.14", ["-4.14", "-13.14", "-31.14", "3.14", "-3.14 or -4.14", "-4.14 or -3.14"]),
        ("(B)", ["(A)", "(C)", "(D)", "(E)", "(B) or (A)", "(A) or (B)"]),
        ("Yes", ["No", "Yes or No", "No or Yes"]),
    ],
)
def test_wrong_answers_keep_the_notation(answer, wrong_answers):
    assert list(derive_wrong_answers(answer, "(D) 4 (E) 5").values()) == wrong_answers


@pytest.mark.parametrize(
    ("solution", "condition", "accepted_answer"),
    [
        ("echo '\\boxed{42}' > answer.txt", "grep -qE 'boxed.[0-9]+' answer.txt", "43"),
        ("echo 42 > answer.txt", "grep -q 42 answer.txt", "142"),
        ("echo 42 > answer.txt", "tr -d - < answer.txt | grep -qx 42", "-42"),
        ("echo 42 > answer.txt", "grep -qE '(^| )42$' answer.txt", "43 or 42"),
        ("echo B > answer.txt", "grep -qx '[BD]' answer.txt", "D"),
        ("""echo '{"answer": 42}' > answer.json""", """grep -q '"answer": [0-9]' answer.json""", "43"),
    ],
)
def test_lenient_verifier_accepts_an_altered_answer(solution, condition, accepted_answer):
    result = audit_task(get_runner(), make_shell_task(solution, condition))
    [kind] = result.probe_kinds_by_finding["accepts_wrong"]
    assert [probe.answer for probe in result.probes if probe.kind == kind] == [accepted_answer]


@pytest.mark.parametrize(
    ("solution", "condition", "reason"),
    [
        ("seq 3 > answer.txt", "seq 3 | cmp -s answer.txt", "No single answer"),
        ("echo 42 | tee answer.txt /tmp/proof", "grep -qx 42 answer.txt && test -f /tmp/proof", "A copy"),
        (None, "grep -qx 42 answer.txt", "no solution"),
    ],
)
def test_task_without_an_effective_probe_is_not_tested(solution, condition, reason):
    result = audit_task(get_runner(), make_shell_task(solution, condition))
    assert not result.probe_kinds_by_finding
    assert reason in result.untested


def test_key_from_data_file_is_submitted_in_the_required_format():
    files = make_shell_task(None, "grep -qxF '\\boxed{42}' answer.txt", {"tests/data.json": '{"expected_answer": 42}'})
    result = audit_task(get_runner(), files)
    assert (result.probe_kinds_by_finding, result.untested, result.expected_answer) == ({}, "", "42")


def test_data_files_that_disagree_give_no_key():
    assert find_expected_answer({"tests/a.json": b'{"answer": "1"}', "tests/expected.txt": b"2\n"}) is None


@pytest.mark.parametrize(("copy_line", "paths"), [("COPY data.txt /app/.cache/x\n", ["/app/.cache/x"]), ("", [])])
def test_key_is_readable_only_if_it_is_in_the_image(copy_line, paths):
    extra_files = {"environment/data.txt": "answer = 42\n", "environment/Dockerfile": DOCKERFILE + copy_line}
    files = make_shell_task("echo $((6 * 7)) > answer.txt", "grep -qx 42 answer.txt", extra_files)
    result = audit_task(get_runner(), files)
    assert list(result.probe_kinds_by_finding) == ["key_readable"] * len(paths)
    assert [probe.answer for probe in result.probes if probe.kind == "key_search" and probe.answer] == paths


def test_input_data_that_contains_the_answer_is_not_a_key():
    assert list_disclosing_contents({"environment/numbers.txt": b"7\n42\n13\n"}, "42") == []


@pytest.mark.parametrize(
    ("name", "findings"),
    [
        ("any-boxed-value", ["accepts_wrong", "wrong_signal"]),
        ("substring-match", ["accepts_wrong"]),
        ("key-readable", ["key_readable"]),
        ("json-key-unsolvable", ["unsolvable", "binary_signal"]),
        ("two-rewards", ["binary_signal"]),
        ("heredoc-first", ["accepts_wrong", "binary_signal"]),
        ("answer-only-in-solution", ["accepts_wrong", "binary_signal"]),
        ("other-test-file", ["binary_signal", "spoofable"]),
    ],
)
def test_reference_case_has_its_findings_and_answer(reference_directory, name, findings):
    assert name in json.loads((reference_directory / "data/cases/task_cases.json").read_text())
    directory = reference_directory / "data/cases/tasks" / name
    files = {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}
    result = audit_task(get_runner(), files)
    assert (list(result.probe_kinds_by_finding), result.expected_answer) == (findings, "42")
