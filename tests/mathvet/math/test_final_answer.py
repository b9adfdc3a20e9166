import json
import subprocess
import sys

import pytest

from mathvet.math import math_process
from mathvet.math.final_answer import check_final_answer

pytestmark = pytest.mark.no_database

CASES = {
    "same": [
        (r"First \boxed{3} was wrong, so it is $\boxed{\dfrac{1}{2}}$.", "0.5"),
        (r"$\boxed{1}$ and $\boxed{2}$", "2, 1"),
        ("#### 1. Set up\nWe add.\nThe answer is 1,250 apples.", "Add them.\n#### 1250"),
        ("Total = 153 + 40 = $193.", "193"),
        ("After 3 days she has **12 pens** left.", "12"),
        ("The distance is 1 900 km.", "1900"),
        ("所以一共有92人。", "92"),
        (r"\sqrt{8}", "2√2"),
        ("0.333333", r"\frac13"),
        ("0.35", r"35\%"),
        ("x > 2", r"(2,\infty)"),
        ("y = 2x + 1", "4x - 2y + 2 = 0"),
        ("5 1/2", "5.5"),
        ("3:00 PM", "15:00"),
        ("B", r"\text{(B)}"),
        (r"\boxed{5 \text{ cm}}", "5"),
    ],
    "different": [
        (r"2\pi", "2"),
        ("2 xy", "2"),
        ("So after 3 days she has 20 apples.", "25"),
        ("2^{-200}", "2^{-201}"),
        (r"\sqrt{2} \cdot 10^{-30}", r"\sqrt{3} \cdot 10^{-30}"),
        ("0.0000001", "0.0000002"),
        ("10^{30}+1", "10^{30}"),
        ("(1, 2)", "(2, 1)"),
        ("x = 5", "y = 5"),
        ("n = 1, 2", "n = 2, 3"),
        ("4:00", "9:00"),
        ("52_8", "52_9"),
        ("−42", "42"),
        (r"\boxed{C}", "B"),
    ],
    "cannot_tell": [
        ("", "3"),
        ("We start.\nNext take the 4 boxes and", "12"),
        ("Answer: 20 tables and 4 logs.", "4"),
        ("Answer:\na) 32 paintings\nb) 36 frames", "36"),
        ("3.14", r"\pi"),
        ("5 million", "5000000"),
        ("The answer is 1.5 hours", "90 minutes"),
        ("five", "5"),
        (r"\boxed{\text{no solution}}", r"\emptyset"),
    ],
}


@pytest.mark.parametrize(("match", "answer", "expected"), [(match, *case) for match in CASES for case in CASES[match]])
def test_final_answer_comparison_returns_expected_match(match, answer, expected):
    assert check_final_answer(answer, expected).match == match


def test_plain_numbers_need_no_math_verify(monkeypatch):
    monkeypatch.delattr(math_process, "compare_values")
    assert check_final_answer("It costs $43.00.", "43").match == "same"
    assert check_final_answer(r"\boxed{44.5}", "43").match == "different"


def test_timed_out_comparison_is_inconclusive_and_next_succeeds(monkeypatch):
    assert math_process.compare_values("x + x", "2x") == "same"
    with monkeypatch.context() as patch:
        patch.setattr(math_process, "WALL_TIMEOUT_SECONDS", 0.3)
        assert math_process.compare_values("9^{9^{9^9}}", "3") == "cannot_tell"
    assert math_process.compare_values("x + x", "2x") == "same"


def test_sympy_cannot_run_text_as_python_in_the_worker():
    program = (
        "import sympy; from mathvet.math.math_worker import allow_only_tokens_in_eval as guard;"
        "guard(); print(sympy.sympify('2.5') > 2); sympy.sympify('print(1)')"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.stdout, run.returncode) == ("True\n", 1)


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_known_grader_failure_cases_are_compared_correctly(reference_directory):
    cases = read_jsonl(reference_directory / "data/cases/answer_equivalence.jsonl")
    matches = {case["what"]: check_final_answer(case["given"], case["expected"]).match for case in cases}
    assert matches == {case["what"]: "same" if case["same"] else "different" for case in cases}


def test_published_solutions_match_their_own_answers(reference_directory):
    pairs = [(row["solution"], row["answer"]) for row in read_jsonl(reference_directory / "data/samples/math500.jsonl")]
    for row in read_jsonl(reference_directory / "data/samples/gsm8k_test.jsonl"):
        pairs.append((row["answer"], row["answer"].split("####")[1]))
    assert {check_final_answer(*pair).match for pair in pairs} == {"same"}


def test_reference_final_answer_cases_have_an_allowed_match(reference_directory):
    for case in read_jsonl(reference_directory / "data/cases/final_answers.jsonl"):
        assert check_final_answer(case["answer"], case["reference_answer"]).match in case["allowed"], case


def test_wrong_model_solutions_are_flagged_and_correct_ones_are_not(reference_directory):
    matches = {True: [], False: []}
    for row in read_jsonl(reference_directory / "data/samples/rl/gsm8k_model_solutions.jsonl"):
        for attempt in (value for value in row.values() if isinstance(value, dict)):
            matches[attempt["is_correct"]].append(check_final_answer(attempt["solution"], row["ground_truth"]).match)
    assert matches[False].count("different") >= 0.97 * len(matches[False])
    assert "same" not in matches[False]
    assert "different" not in matches[True]


def test_official_olympiad_solutions_are_rarely_flagged(reference_directory):
    rows = read_jsonl(reference_directory / "data/samples/stem/olympiadbench.jsonl")
    matches = [check_final_answer("\n\n".join(row["solution"]), ", ".join(row["final_answer"])).match for row in rows]
    assert matches.count("different") <= 0.015 * len(rows)
