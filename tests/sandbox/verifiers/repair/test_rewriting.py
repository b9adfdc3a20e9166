import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mathvet.errors import UserError
from sandbox.verifiers.repair import (
    RepairError,
    build_sound_task,
    parse_expected_answer,
    repair_task,
    replace_expected_answer,
)
from tests.sandbox.task_factories import (
    build_pytest_source,
    build_reward_script,
    make_task,
    make_v1_task,
    make_v2_task,
    make_v3_task,
)

DOCKERFILE = "environment/Dockerfile"


def test_repair_preserves_other_files_and_header_comments():
    files = make_v1_task() | {"notes/data.bin": b"\x00\xff"}
    files["tests/test.sh"] = files["tests/test.sh"].replace(b"bash\n", b"bash\n# canary 1234\n")
    fixed = repair_task(files)
    for name in ("notes/data.bin", "task.toml", "instruction.md", DOCKERFILE):
        assert fixed[name] == files[name]
    assert fixed["tests/test.sh"].startswith(b"#!/bin/bash\n# canary 1234\n")


def test_repeated_repair_changes_only_comparison_mode():
    exact = repair_task(make_v2_task())
    assert repair_task(exact) == exact
    assert repair_task(exact, equivalent=True) == repair_task(make_v2_task(), equivalent=True) != exact
    assert repair_task(repair_task(exact, equivalent=True)) == exact


@pytest.mark.parametrize(
    ("dockerfile", "expected_addition"),
    [
        ("FROM ubuntu:24.04\nRUN apt-get install -y python3", b"python3-pytest"),
        ("FROM python:3.12-slim\n# pytest comes later\n", b"pip install --no-cache-dir pytest"),
        ("FROM python:3 AS build\nRUN pip install pytest\nFROM debian\n", b"python3-pytest"),
    ],
)
def test_repair_adds_pytest_to_dockerfile(dockerfile, expected_addition):
    result = repair_task(make_v1_task() | {DOCKERFILE: dockerfile.encode()})[DOCKERFILE]
    assert result.startswith(dockerfile.encode())
    assert expected_addition in result.splitlines()[-1]


def make_task_with_edited_tests(old, new):
    return make_v2_task(tests=build_pytest_source("42").replace(old, new))


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (
            make_task_with_edited_tests(
                "found == expected_content", "abs(float(found) - float(expected_content)) < 0.1"
            ),
            "abs",
        ),
        (make_task_with_edited_tests(".strip()", ".strip().lower()"), "lower"),
        (make_task_with_edited_tests("found == expected_content", 'found == expected_content or found == "x"'), " or "),
        (make_task_with_edited_tests('exists("/app/answer.txt")', 'exists("/app/plot.png")'), "plot.png"),
        (make_task_with_edited_tests("expected_content", "value"), "No single expected answer"),
        (make_task("42", build_reward_script("python3 /tests/judge.py")), "judge.py"),
        (make_task("42", 'expected="42"\necho 0.5 > /logs/verifier/reward.txt\n'), "0.5"),
        (make_v2_task() | {"tests/test.sh": b"true\n" * 20_000}, "too long"),
        (make_v2_task() | {"solution/solve.sh": b"python3 -c 'print(42)' > answer.txt\n"}, "solution does more"),
        (make_v2_task() | {"solution/solve.sh": b'echo "41" > answer.txt\n'}, "do not agree"),
        (make_v2_task() | {"tests/conftest.py": b""}, "conftest.py"),
        (make_v2_task() | {DOCKERFILE: b"FROM alpine\n"}, "alpine"),
        (make_v2_task(" "), "blank"),
    ],
)
def test_ambiguous_task_is_not_repaired_and_reports_reason(files, reason):
    with pytest.raises(RepairError, match=reason):
        repair_task(files)


@pytest.mark.parametrize(
    ("command", "reason"),
    [('grep -q "$expected" /app/answer.txt', "grep"), ('[ "$(cat /app/answer.txt)" -ge "$expected" ]', "-ge")],
)
def test_shell_verifier_with_other_rules_is_wrapped_and_never_replaced(command, reason):
    files = make_task("42", 'expected="42"\n' + build_reward_script(command))
    assert repair_task(files)["tests/original_test.sh"] == files["tests/test.sh"]
    with pytest.raises(RepairError, match=reason):
        replace_expected_answer(files, "43")


VERBOSE_SHELL = """set -uo pipefail
# It's compared without spaces.
pip3 install --quiet pytest 2>/dev/null || true
if [ -f /app/answer.txt ]; then
    answer="$(cat /app/answer.txt | tr -d '\\n' | tr -d '[:space:]')"
    expected="42"
    if [[ "$answer" == "${expected}" ]]; then echo "1" > /logs/verifier/reward.txt; echo "Right: $answer"; fi
fi
python3 -m pytest -rA /tests/test_state.py 2>&1 | tee /logs/verifier/output.txt
exit ${PIPESTATUS[0]}
"""
VERBOSE_PYTHON = """import sys
EXPECTED = "42"

def main() -> int:
    "Compare the answer."
    try:
        with open("/app/answer.txt", encoding="utf-8") as file:
            return 0 if file.read().strip() == EXPECTED else 1
    except OSError:
        return 1

if __name__ == "__main__":
    raise SystemExit(main())
"""


def test_verbose_equivalent_verifier_is_repaired():
    assert parse_expected_answer(repair_task(make_task("42", VERBOSE_SHELL, VERBOSE_PYTHON))) == "42"


@settings(max_examples=300)
@given(
    st.sampled_from([make_v1_task(), make_v2_task(), make_v3_task()]),
    st.sampled_from(["solution/solve.sh", "tests/test.sh", "tests/test_state.py", DOCKERFILE]),
    st.integers(0, 300),
    st.binary(max_size=4) | st.sampled_from([b'"', b"'", b"\\", b"\n", b"(" * 500, b".a" * 5000, b"$(" * 500]),
)
def test_corrupt_script_keeps_its_answer_or_is_not_repaired(files, name, offset, noise):
    corrupted = files | {name: files[name][:offset] + noise + files[name][offset:]}
    with contextlib.suppress(RepairError):
        repaired = repair_task(corrupted)
        if "tests/original_test.sh" in repaired:
            assert repaired["tests/original_test.sh"] == corrupted["tests/test.sh"]
            assert repaired["tests/test_state.py"] == corrupted["tests/test_state.py"]
        else:
            assert parse_expected_answer(repaired) == "42"


def test_changing_the_answer_changes_the_solution_and_the_verifier():
    files = replace_expected_answer(make_v1_task("41"), r"\frac{1}{2}")
    assert files["solution/answer.txt"] == files["tests/expected_answer.txt"] == b"\\frac{1}{2}\n"
    assert not any(b"41" in data for data in files.values())


def test_changing_answer_resolves_conflicting_copies():
    files = make_v2_task("42") | {"solution/solve.sh": b'echo "41" > answer.txt\n'}
    assert parse_expected_answer(replace_expected_answer(files, "43")) == "43"


def test_changing_the_answer_keeps_edits_to_a_sound_verifier():
    files = build_sound_task("Q", "1", equivalent=True)
    files["tests/test.sh"] += b"echo done\n"
    changed = replace_expected_answer(files, "2")
    assert {name for name in files if files[name] != changed[name]} == {
        "solution/answer.txt",
        "tests/expected_answer.txt",
    }


def test_blank_answer_is_rejected():
    with pytest.raises(UserError, match="blank"):
        replace_expected_answer(make_v2_task(), " \n")
