"""Repairs of tasks with a here-document, a worked solution, no expected answer, or their own matching rules."""

import json

import pytest

from sandbox.runners import OWN_SOLUTION, get_runner
from sandbox.verifiers.pass_ratio import compute_pass_ratio
from sandbox.verifiers.probing.analysis import audit_task
from sandbox.verifiers.repair import (
    RepairError,
    get_repair_method,
    parse_answer_copies,
    parse_expected_answer,
    repair_task,
    replace_expected_answer,
)
from sandbox.verifiers.repair.verifier.final_value import extract_final_value
from tests.sandbox.task_factories import (
    REWARD_PATH,
    build_reward_script,
    make_keyless_task,
    make_task,
    make_tolerant_task,
    make_v3_task,
)

pytestmark = pytest.mark.no_database

SOLUTION_PATH = "solution/solve.sh"
EXISTENCE_CHECK = build_reward_script("test -f /app/answer.txt")


def grade_answer(files, answer, filename="answer.txt"):
    run = get_runner().run_task(files, {} if answer is None else {filename: answer.encode()})
    return run.reward, compute_pass_ratio(run.output, run.reward).value


def make_task_with_other_test_file():
    files = {name.replace("test_state", "test_outputs"): data for name, data in make_v3_task().items()}
    files["tests/test.sh"] = files["tests/test.sh"].replace(b"test_state", b"test_outputs")
    tests = files["tests/test_outputs.py"].replace(b"EXPECTED", b"EXPECTED_ANSWER")
    return files | {"tests/test_outputs.py": b"# canary 1234\n" + tests}


@pytest.mark.parametrize(
    ("files", "method"),
    [
        (make_task("42", EXISTENCE_CHECK) | {SOLUTION_PATH: b"cat <<'END' > answer.txt\n42\nEND\n"}, "replaced"),
        (make_keyless_task(r"Six sevens make $\boxed{42}$."), "key_from_solution"),
        (make_task_with_other_test_file(), "replaced"),
        (make_tolerant_task("42"), "wrapped"),
    ],
    ids=["heredoc-first", "answer-only-in-solution", "other-test-file", "own-matching-rules"],
)
def test_faulty_task_is_sound_after_repair(files, method):
    repaired_files = repair_task(files)
    result = audit_task(get_runner(), repaired_files)
    assert (result.probe_kinds_by_finding, result.unsupported) == ({}, "")
    assert (parse_expected_answer(repaired_files), get_repair_method(files, repaired_files)) == ("42", method)
    assert set(map(str.strip, parse_answer_copies(repaired_files).values())) == {"42"}
    assert repaired_files["instruction.md"] == files["instruction.md"]
    assert repair_task(repaired_files) == repaired_files


def test_replaced_test_file_is_removed_and_its_header_comments_are_kept():
    files = make_task_with_other_test_file()
    repaired_files = repair_task(files)
    assert parse_expected_answer(files) == "42"
    assert "tests/test_outputs.py" not in repaired_files
    assert repaired_files["tests/test_state.py"].startswith(b"# canary 1234\n")


@pytest.mark.parametrize("script", ["echo 42 > answer.txt", "cat <<EOF >answer.txt\n42\nEOF"])
def test_unquoted_solution_is_parsed(script):
    assert parse_answer_copies(make_v3_task() | {SOLUTION_PATH: script.encode()})[SOLUTION_PATH] == "42"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" 42\n", "42"),
        (r"First \boxed{6}. Therefore $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
        (r"\[\boxed{42}\] $\boxed{42}$", "42"),
        (r"$\boxed{41}$ or $\boxed{42}$", "41, 42"),
        (r"\boxed{42} is wrong: \boxed{4", r"\boxed{42} is wrong: \boxed{4"),
        ("6 * 7 = 42\n#### 42", "42"),
        ("Multiply.\nFinal Answer: The final answer is $4.5$. I hope it is correct.", "4.5"),
        ("The answer is 41 or the answer is 42", "41 or the answer is 42"),
    ],
)
def test_final_value_is_extracted(text, expected):
    assert extract_final_value(text) == expected


def test_keyless_repair_keeps_the_filename_and_accepts_worked_solutions():
    files = make_keyless_task(r"Six sevens make $\boxed{42}$.")
    files = {name: data.replace(b"answer.txt", b"result.txt") for name, data in files.items()}
    repaired_files = repair_task(files)
    assert repaired_files[SOLUTION_PATH] == files[SOLUTION_PATH]
    answers = ("42", r"7 + 35 gives \boxed{42}", r"Not 42 but \boxed{142}", None)
    grades = [grade_answer(repaired_files, answer, "result.txt") for answer in answers]
    assert grades == [(1, 1), (1, 1), (0, 0.5), (0, 0)]
    assert grade_answer(repair_task(repaired_files, equivalent=True), r"So \boxed{84/2}", "result.txt") == (1, 1)


def test_changed_answer_replaces_the_worked_solution():
    files = replace_expected_answer(repair_task(make_keyless_task(r"It is \boxed{41}.")), "42")
    assert not any(b"41" in data for name, data in files.items() if name.startswith("solution/"))
    assert grade_answer(files, r"It is \boxed{42}.") == (1, 1)


@pytest.mark.parametrize(
    "files",
    [
        make_keyless_task("done"),
        make_keyless_task("There are 6 rows.\nEach has 7 seats."),
        make_keyless_task(r"It is \boxed{41}. Wait, that is wrong."),
        make_keyless_task(r"It is $\sqrt{\boxed{2}}$."),
        make_keyless_task("") | {SOLUTION_PATH: b'echo "$((6 * 7))" > answer.txt\n'},
    ],
)
def test_keyless_task_without_a_definite_value_is_not_repaired(files):
    with pytest.raises(RepairError, match="no definite value"):
        repair_task(files)


@pytest.mark.parametrize("files", [make_keyless_task("42"), make_tolerant_task("42")])
@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        ("task.toml", b'[environment]\ndocker_image = "python:3.13"\n', "docker_image"),
        ("tests/Dockerfile", b"FROM python:3.13\n", "image of its own"),
    ],
)
def test_task_is_not_repaired_if_pytest_cannot_reach_the_verifier_image(files, path, content, reason):
    with pytest.raises(RepairError, match=reason):
        repair_task(files | {"environment/Dockerfile": b"FROM python:3.13\n", path: content})


def test_verifier_with_an_inline_comparison_is_not_keyless():
    files = make_task("1", build_reward_script('[ "$(cat /app/answer.txt)" != 0 ]'), "")
    assert get_repair_method(files, repair_task(files)) == "wrapped"


def test_wrapper_keeps_the_rewards_and_grades_the_output():
    files = make_tolerant_task("42")
    answers = ("42.001 cm", "43", "= 9 passed in 1s =", None)
    assert [grade_answer(files, answer)[0] for answer in answers] == [1, 0, 0, 0]
    assert [grade_answer(repair_task(files), answer) for answer in answers] == [(1, 1), (0, 0.5), (0, 0.5), (0, 0)]


def test_wrapper_keeps_a_partial_json_reward_and_supplies_a_missing_one():
    script = f"grep -q 4 /app/answer.txt && echo '{json.dumps({'reward': 0.25})}' > {REWARD_PATH[:-3]}json\n"
    files = repair_task(make_task("42", script, ""))
    assert [grade_answer(files, answer) for answer in ("41", "7")] == [(0.25, 0.5), (0, 0.5)]


def test_wrapper_replaces_a_solution_whose_answer_bash_expands():
    assert get_runner().run_task(repair_task(make_tolerant_task("$18")), OWN_SOLUTION).reward == 1


def test_wrapped_verifier_is_not_changed_to_other_rules():
    files = make_tolerant_task("42")
    with pytest.raises(RepairError, match="does more than compare"):
        repair_task(files, equivalent=True)
    with pytest.raises(RepairError, match="does more than compare"):
        replace_expected_answer(repair_task(files), "43")
