import json
from collections import Counter

import pytest

from mathvet.errors import UnavailableError
from sandbox.evidence import programs
from sandbox.evidence.blocks import find_programs
from sandbox.evidence.checks import compute_evidence

pytestmark = pytest.mark.no_database


def build_answer(*blocks):
    return "\n".join(
        f"```python\n{source}\n```" + ("" if claimed is None else f"\n```output\n{claimed}\n```")
        for source, claimed in blocks
    )


def list_outcomes(*blocks):
    return [program.outcome for program in compute_evidence(build_answer(*blocks), "").programs]


def test_fabricated_output_is_reported_with_actual_output():
    evidence = compute_evidence(build_answer(("print(30 - 30 // 3)", "27")) + r" So \boxed{27}.", "20")
    assert [(program.claimed, program.real) for program in evidence.programs] == [("27", "20")]
    assert evidence.flags == ["output_differs", "final_answer_differs"]
    assert evidence.runner


@pytest.mark.parametrize(
    "setup",
    [
        "from multiprocessing import Pool",
        "from concurrent.futures import ProcessPoolExecutor as Pool",
        "from multiprocessing import Pool, set_start_method\nset_start_method('fork')",
    ],
)
def test_a_process_pool_can_call_a_function_that_the_program_defines(setup):
    source = f"{setup}\ndef square(n): return n * n\nwith Pool(2) as pool: print(list(pool.map(square, [2, 3])))"
    assert list_outcomes((source, "[4, 9]")) == ["matches"]


def test_programs_share_state_and_show_their_last_expression():
    assert list_outcomes(
        ("import sympy, numpy\nx = sympy.Symbol('x')", None),
        ("sympy.expand((x + 1)**2)", "1 + 2*x + x**2"),
        ("numpy.sqrt(16)", "4"),
        ("print('a')\n5", "a\n5"),
        ("print('a')\n5", "a"),
        ("if __name__ == '__main__':\n    print('é')\n    raise SystemExit(0)", "é"),
    ) == ["unclaimed", *["matches"] * 5]


def test_a_failing_program_is_flagged_and_the_next_still_runs():
    evidence = compute_evidence(build_answer(("print(1)\n1 / 0", "1"), ("print(2)", "2")), "")
    assert [program.outcome for program in evidence.programs] == ["fails", "matches"]
    assert evidence.programs[0].error.startswith("ZeroDivisionError")
    assert evidence.flags == ["code_fails"]


def test_failure_that_the_answer_shows_and_retries_is_not_flagged():
    failure = ("print(n)", "NameError: name 'n' is not defined")
    evidence = compute_evidence(build_answer(failure, ("print(2)", "2")), "")
    assert ([program.outcome for program in evidence.programs], evidence.flags) == (["retried", "matches"], [])
    assert list_outcomes(("1 +", "SyntaxError"), ("1 / 0", failure[1]), failure) == ["retried", "fails", "fails"]


def test_missing_package_is_unsupported_and_not_flagged():
    evidence = compute_evidence(build_answer(("!pip install absent\nimport absent\nn = 1", "1"), ("print(n)", "1")), "")
    assert [program.outcome for program in evidence.programs] == ["unsupported", "unsupported"]
    assert evidence.flags == []


def test_random_output_is_flagged_only_when_seeded():
    assert list_outcomes(("import random\nprint(random.random())", "7")) == ["varies"]
    assert list_outcomes(("import random\nrandom.seed(1)\nprint(random.random())", "7")) == ["differs"]


def test_infinite_loop_times_out_and_keeps_earlier_results(monkeypatch):
    monkeypatch.setattr(programs, "CPU_TIMEOUT_SECONDS", 0.2)
    evidence = compute_evidence(
        build_answer(("print(1)", "1"), ("while True: print('x' * 99)", "1"), ("print(1)", "1")), ""
    )
    assert [program.outcome for program in evidence.programs] == ["matches", "times_out", "not_run"]
    assert len(evidence.programs[1].real) == programs.MAX_OUTPUT_LENGTH
    assert evidence.flags == ["code_fails"]


def test_program_that_exits_interpreter_fails():
    assert list_outcomes(("print(1)", "1"), ("import os; os._exit(3)", "1"), ("1", "1")) == [
        "matches",
        "fails",
        "not_run",
    ]


def test_programs_past_the_limit_are_not_run():
    assert list_outcomes(*[("1", "1")] * 21) == ["matches"] * 20 + ["not_run"]


def test_programs_cannot_access_host_files(tmp_path):
    assert list_outcomes((f"import os\nos.path.exists({str(tmp_path)!r})", "False")) == ["matches"]


def test_only_programs_require_sandbox(monkeypatch):
    monkeypatch.setenv("MATHVET_RUNNER", "absent")
    assert compute_evidence("#### 4", "5").flags == ["final_answer_differs"]
    with pytest.raises(UnavailableError):
        compute_evidence(build_answer(("print(1)", "1")), "")


def test_fabricated_outputs_in_mathdebugger_are_detected(reference_directory):
    rows = json.loads((reference_directory / "data/mathdebugger/answers_simple.json").read_text())
    rows_with_output = [row for row in rows if any(program.claimed for program in find_programs(row["answer"]))]
    first_outcome_counts = Counter(
        (compute_evidence(row["answer"], "").programs[0].outcome, row["type"] is None) for row in rows_with_output
    )
    assert len(rows_with_output) == 139
    assert (first_outcome_counts["differs", True], first_outcome_counts["differs", False]) == (13, 24)
    [program] = compute_evidence(rows[567]["answer"], "").programs
    assert (program.claimed, program.real) == ("27", "20")
    assert compute_evidence(rows[427]["answer"], "").flags == []  # The same terms in another order.
