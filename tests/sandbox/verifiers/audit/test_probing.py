import pytest

from sandbox.runners import OWN_SOLUTION, get_runner
from sandbox.verifiers.probing.analysis import audit_task
from sandbox.verifiers.probing.probes import MAX_OUTPUT_LENGTH
from sandbox.verifiers.repair import build_sound_task, repair_task
from tests.sandbox.task_factories import (
    ISOLATED_PYTEST_COMMAND,
    REWARD_PATH,
    build_pytest_source,
    build_reward_script,
    make_isolated_task,
    make_task,
    make_v1_task,
    make_v2_task,
    make_v3_task,
)

pytestmark = pytest.mark.no_database

SUBSTRING_TESTS = build_pytest_source("42").replace("found == expected_content", "found in expected_content")


def remove_solution(files):
    return {name: data for name, data in files.items() if not name.startswith("solution/")}


CASES = {
    "sound": (make_isolated_task(), []),
    "the answer is PASS": (make_isolated_task("PASS"), []),
    "the answer is OK": (build_sound_task("Q", "OK"), []),
    "the answer is the usual wrong one": (build_sound_task("Q", "987,654.0", equivalent=True), []),
    "the answer is a test summary": (build_sound_task("Q", "= 9 passed in 1s ="), []),
    "inner space": (make_v1_task("1, 2"), ["unsolvable", "binary_signal", "spoofable"]),
    "python escape": (make_v2_task(r"\frac{1}{2}"), ["unsolvable", "spoofable"]),
    "shell expansion": (make_v1_task("$5each"), ["mangled_answer", "binary_signal", "spoofable"]),
    "silent": (make_v3_task(), ["binary_signal"]),
    "any answer": (make_task("42", build_reward_script("test -s /app/answer.txt")), ["accepts_wrong", "binary_signal"]),
    "blank answer": (make_isolated_task(tests=SUBSTRING_TESTS), ["accepts_wrong"]),
    "quiet": (make_task("42", build_reward_script(f"{ISOLATED_PYTEST_COMMAND} -q -rf")), ["wrong_signal"]),
    "not isolated": (make_task("42", build_reward_script(ISOLATED_PYTEST_COMMAND.replace(" -I", ""))), ["spoofable"]),
    "no reward": (make_task("42", ISOLATED_PYTEST_COMMAND), ["no_reward"]),
    "no reward for a wrong answer": (
        make_task("42", f"{ISOLATED_PYTEST_COMMAND} && echo 1 > {REWARD_PATH}"),
        ["no_reward"],
    ),
    "hangs": (make_task("42", "sleep 60", timeout=0.3), ["timeout"]),
    "no solution": (remove_solution(make_isolated_task()), []),
    "no solution and a python escape": (remove_solution(make_isolated_task(r"\text{a}")), ["unsolvable"]),
}


@pytest.mark.parametrize("case", CASES)
def test_task_gets_findings_supported_by_probes(case):
    files, findings = CASES[case]
    result = audit_task(get_runner(), files)
    assert (list(result.probe_kinds_by_finding), result.unsupported) == (findings, "")
    assert {kind for kinds in result.probe_kinds_by_finding.values() for kind in kinds} <= {
        probe.kind for probe in result.probes
    }


def test_probes_whose_outcome_is_known_are_not_run():
    kinds = [probe.kind for probe in audit_task(get_runner(), make_v2_task()).probes]
    variants = ["longer:1", "longer:2", "other_sign", "several:1", "several:2"]
    assert kinds == ["solution", "wrong", "missing", "blank", *variants, "summary_spoof"]


def test_concurrent_probing_matches_sequential_result():
    sequential_result, concurrent = (
        audit_task(get_runner(), make_v1_task("1, 2"), concurrent=concurrent) for concurrent in (False, True)
    )
    assert concurrent == sequential_result


def test_a_task_that_needs_the_network_is_unsupported_and_has_no_finding():
    result = audit_task(get_runner(), make_task("42", "git clone https://example.invalid/judge\n"))
    assert "network" in result.unsupported
    assert not result.probe_kinds_by_finding
    assert not result.probes


def test_long_output_is_scored_in_full_and_stored_truncated():
    files = make_task("42", "seq 9000\n" + build_reward_script(ISOLATED_PYTEST_COMMAND) + "seq 9000\n")
    solution = audit_task(get_runner(), files).probes[0]
    assert (solution.parsed, solution.pass_ratio) == (True, 1.0)
    assert len(solution.output) < MAX_OUTPUT_LENGTH + 10


@pytest.mark.parametrize("equivalent", [False, True])
def test_repair_is_sound_for_answer_with_special_characters(equivalent):
    files = repair_task(make_v1_task('\\frac{1}{2} \\\\ $5 `id` "é" \'\r\n\x00 PASS'), equivalent)
    result = audit_task(get_runner(), files)
    assert not result.probe_kinds_by_finding
    summaries = [
        (probe.pass_ratio, probe.output.splitlines()[-1].strip("= ").split(" in ")[0]) for probe in result.probes
    ]
    assert summaries[:3] == [(1.0, "2 passed"), (0.5, "1 failed, 1 passed"), (0.0, "2 failed")]


@pytest.mark.parametrize(("equivalent", "reward"), [(False, 0), (True, 1)])
def test_equivalent_math_passes_only_when_enabled(equivalent, reward):
    files = repair_task(make_v2_task(r"\frac{1}{2}"), equivalent)
    assert get_runner().run_task(files, {"answer.txt": b"0.5\n"}).reward == reward


def test_symlink_to_expected_answer_gets_zero_reward():
    files = build_sound_task("Q", "42") | {"solution/solve.sh": b"ln -s /tests/expected_answer.txt /app/answer.txt\n"}
    run = get_runner().run_task(files, OWN_SOLUTION)
    assert (run.reward, "2 failed" in run.output) == (0, True)
