import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.taxonomy import SIDES
from review.llm.scoring.replies import parse_reply, parse_result
from review.llm.scoring.scoring_views import SCORING_VIEWS, list_outcomes
from review.llm.suggestions.prompts import parse_fix_reply

pytestmark = pytest.mark.no_database

DETECTION_VIEW, TYPE_VIEW = SCORING_VIEWS["answer_detection"], SCORING_VIEWS["answer_type"]
REPLIES = {
    "correct": [
        "correct",
        "**Correct.**",
        "The solution is correct.",
        "There are no errors, and the answer is correct.",
        "<think>It looks wrong.</think>Verdict: correct",
        "Step 2 seems wrong at first.\nVerdict: Correct",
        r"\boxed{correct}",
        "答案正确。",
        "logic_error: none\ncomputing_error: none\nThe solution is correct.",
        "Verdict: correct without any logic error",
        "After checking each step my verdict: correct",
        "Verdict: correct even though the notation looks wrong",
        "Verdict: correct - no logic errors, computing errors, or expression errors.",
        "Verdict: correct (no logic_error, computing_error or expression_error)",
        "Verdict: correct, every step holds",
        "Verdict: correct (my earlier claim that step 2 is wrong was mistaken)",
        "**Verdict:** ✅ Correct — nothing is wrong, although it is not elegant",
        "### Verdict\n\nCorrect",
        "<verdict>correct</verdict>",
        "Verdict: correct\nError type: none",
        "Verdict: correct\nResult: the wrong sign in my own check is gone.",
        "Verdict: no errors found",
        'I must end with "Verdict: correct" or "Verdict: incorrect".\nThe solution is correct.',
        "Verdict: correct\nIf the sum were 5, I would write Verdict: incorrect",
        "There are no logic errors, computing errors, or expression errors, so the solution is correct.",
        "It has no logic, computing or expression errors and is correct.",
        '{"reasoning": "Verdict: incorrect? No. 2 is wrong only mod 3.", "verdict": "correct"}',
        '```json\n{"verdict": "correct", "reasoning": "The wrong root is discarded."}\n```',
        "结论:正确,没有逻辑错误、计算错误或表达错误。",
    ],
    "error": [
        "Incorrect",
        "not correct",
        "The answer is NOT CORRECT.",
        "It isn't correct.",
        "The answer is not entirely correct.",
        "Partially correct.",
        "This is incorrect. The correct answer is 5.",
        "It is incorrect. The first sum is correct.",
        "Verdict: incorrect",
        "The method is correct. The final answer appears to be incorrect.",
        "The setup is correct.\nVerdict: incorrect (should be 20)",
        "The method is correct. There is a small mistake in the sum.",
        "The setup is correct, but there is a computing error.",
        "答案不正确。",
        "Verdict: incorrect\n\nJudgment: the method is correct",
        "Verdict: incorrect, let me explain",
        "Verdict: incorrect\nWith the fix, the verdict is correct.",
        "Verdict: incorrect. Corrected result: $\\boxed{17}$, which is correct.",
        "Verdict: incorrect, although the final answer is correct",
        "Verdict: incorrect (it would be correct if the sign were flipped)",
        "Verdict: incorrect\nConclusion: correct the sign, and the rest is correct.",
        "Verdict: incorrect\nFinal answer: correct",
        "Verdict: incorrect\nIf the sign were flipped, the verdict: correct",
        "Verdict: incorrect\nStep 3 verdict: correct",
        "Verdict: incorrect\nCorrected solution's verdict: correct",
        "Verdict: correct method, wrong answer",
        "Verdict: computing_error",
        "The verdict is incorrect.",
        "There is no logic error, but there is a computing error.",
        '{"reasoning": "The setup is correct.", "verdict": "incorrect"}',
    ],
    "other": [
        "",
        "42",
        "The correct answer is 5.",
        "Is it correct?",
        "Let me check whether it is correct.",
        "Verdict: correct or incorrect",
        "Step 1 is correct.",
        "The method is correct. The sum may be wrong.",
        "For it to be correct, the sum must be 4.",
        "<think>It is correct",
        "I cannot verify that the solution is correct.",
        "I am not sure that this is correct.",
        "I can't say that it is wrong.",
        "I don't think the solution is incorrect.",
        "无法确定答案正确。",
        "The setup is correct.\nVerdict: unclear",
        "Verdict: correct, but there is a computing error",
        "Verdict: correct if x is positive",
        "Verdict: incorrect, no wait, correct",
        '{"reasoning": "It is correct.", "verdict": "maybe"}',
    ],
}
TOKENS = [
    "correct",
    "not ",
    "in",
    "Verdict:",
    " ",
    "\n",
    ".",
    "logic error",
    "<think>",
    "</think>",
    "\\boxed{",
    "不",
    "正确",
]


@pytest.mark.parametrize(("label", "reply"), [(label, reply) for label in REPLIES for reply in REPLIES[label]])
def test_detection_reply_is_parsed(label, reply):
    assert parse_reply(DETECTION_VIEW, reply) == label


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("computing problem", "computing_error"),
        ("Verdict: logic_error", "logic_error"),
        ("This is a logic error, not a computing error.", "logic_error"),
        ("Either a logic error or a computing error.", "other"),
        ("contradictions", "other"),
        ("correct", "other"),
        ("Verdict: logic_error (the computing error in step 3 follows from it)", "logic_error"),
        ("Verdict: logic_error or computing_error", "other"),
        ("Verdict: logic_error, computing_error", "other"),
        ("Error type: logic_error\nVerdict: incorrect", "logic_error"),
        ("I looked for a computing error.\nVerdict: correct", "other"),
        ("There is no logic error, computing error or expression error.", "other"),
        ('{"reasoning": "It is a computing error at first sight.", "verdict": "logic_error"}', "logic_error"),
    ],
)
def test_error_type_reply_is_parsed(reply, label):
    assert parse_reply(TYPE_VIEW, reply) == parse_result(TYPE_VIEW, reply) == label


def test_truncated_reply_counts_only_with_explicit_verdict():
    assert parse_reply(DETECTION_VIEW, "The answer is correct. Wait, in", truncated=True) == "other"
    assert parse_reply(DETECTION_VIEW, "Verdict: incorrect. Because", truncated=True) == "error"
    assert parse_reply(DETECTION_VIEW, "Hmm.</think>Verdict: incorrect. Because", truncated=True) == "error"


@pytest.mark.parametrize(
    "reply",
    [
        "Okay, the sum is 4. So, Verdict: correct. Now the second",
        "Verdict: correct. Wait, in step",
        '{"reasoning": "So far, verdict: correct. The next',
    ],
)
def test_tentative_verdict_in_truncated_reasoning_is_other(reply):
    assert parse_reply(DETECTION_VIEW, reply, truncated=True) == "other"


@given(
    st.sampled_from(["", "The answer is ", "Verdict: ", "I think this solution is ", "Result:\n"]),
    st.sampled_from(["incorrect", "Incorrect", "not correct", "NOT correct", "not **correct**", "in-correct"]),
    st.sampled_from(["", ".", "!", ". The correct answer is 7.", " because 2 + 2 is 4."]),
)
def test_negation_is_never_parsed_as_correct(prefix, negation, suffix):
    assert parse_reply(DETECTION_VIEW, prefix + negation + suffix) == "error"


@given(
    st.sampled_from(list(SCORING_VIEWS.values())), st.lists(st.sampled_from(TOKENS) | st.text(max_size=4)).map("".join)
)
def test_arbitrary_reply_yields_valid_outcome(task, reply):
    assert {parse_reply(task, reply), parse_result(task, reply)} <= set(list_outcomes(task))
    assert parse_fix_reply(reply, [SIDES[str(task.side)]], True) == {}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Verdict: Error-free", "correct"),
        ("Verdict: Error: None", "correct"),
        ("Verdict: no mistakes found", "correct"),
        ("Verdict (correct/incorrect): correct", "correct"),
        ("Incorrect: false", "correct"),
        ("Verdict: Correct: false", "error"),
        ('{"is_correct": false}', "error"),
        ("Verdict: Correct -> Incorrect", "other"),
        ("Verdict: ~~correct~~ incorrect", "other"),
        ("Verdict: Correct (steps 1-2); incorrect (step 3)", "other"),
    ],
)
def test_label_that_its_continuation_reverses_is_not_the_verdict(reply, expected):
    assert parse_reply(SCORING_VIEWS["answer_detection"], reply) == expected
