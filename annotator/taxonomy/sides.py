"""The table of sides. The categories are MathDebugger's (arXiv 2502.19058).

No other module names a side. Values that `schema` marks as permanent are in users' databases: never change or reuse
one. docs/architecture.md explains how to add a side.
"""

from annotator.taxonomy.schema import CORRECT, ERROR, OTHER, Detail, Label, Scoring, Side, Texts, View
from mathvet.translation import gettext_noop

_CORRECT_ALIASES = ("no error", "ok", "right", "true", "正确")
_DETECTION_SYMBOLS = {CORRECT: "0", ERROR: "1", OTHER: "2"}

_QUESTION = Side(
    name="question",
    column="question_label",
    column_aliases=("question_error_type",),
    text_field="question",
    determines_reference=True,
    prompt_heading="Problem",
    prompt_tag="problem",
    labels=(
        Label(
            code=CORRECT,
            symbol="0",
            key="1",
            name=gettext_noop("Correct"),
            meaning=gettext_noop("It says one thing, gives all that is needed, and can be solved."),
            example=gettext_noop("A rectangle is 3 cm by 8 cm. What is its area?"),
            aliases=_CORRECT_ALIASES,
        ),
        Label(
            code="expression_error",
            symbol="1",
            key="2",
            name=gettext_noop("Expression error"),
            meaning=gettext_noop(
                "The wording is garbled or can be read two ways, or a term, unit or symbol is misused."
            ),
            example=gettext_noop("A rectangle is 3 cm by 8 cm. How many litres is its volume around?"),
            aliases=("表达错误", "表述错误"),
        ),
        Label(
            code="lack_of_conditions",
            symbol="2",
            key="3",
            name=gettext_noop("Lack of conditions"),
            meaning=gettext_noop("It cannot be solved without a value, condition or figure that it leaves out."),
            example=gettext_noop("A rectangle is 3 cm wide. What is its area?"),
            aliases=("lack of condition", "missing conditions", "条件缺失", "缺少条件"),
        ),
        Label(
            code="contradictions",
            symbol="3",
            key="4",
            name=gettext_noop("Contradictions"),
            meaning=gettext_noop("What it states cannot all be true at once."),
            example=gettext_noop("A rectangle is 3 cm by 8 cm and its perimeter is 30 cm. What is its area?"),
            aliases=("contradiction", "条件矛盾"),
        ),
        Label(
            code="unrealistic",
            symbol="4",
            key="5",
            name=gettext_noop("Unrealistic"),
            meaning=gettext_noop("The sums work, but the story or its result goes against common sense."),
            example=gettext_noop("A class of 25 splits into two equal teams. How many pupils are in each?"),
            aliases=("不切实际", "不符合实际"),
        ),
    ),
    views=(
        View(granularity="label", title=gettext_noop("Question: all labels")),
        View(
            granularity="detection",
            title=gettext_noop("Question: correct or not"),
            scoring=Scoring(
                instruction="Decide whether the math problem below is fit to be set. It is incorrect if it has",
                symbols=_DETECTION_SYMBOLS,
            ),
        ),
        View(
            granularity="type",
            title=gettext_noop("Question: type of error"),
            scoring=Scoring(
                instruction="The math problem below is faulty. Say which kind of fault it has. It is",
                symbols={
                    "expression_error": "0",
                    "lack_of_conditions": "1",
                    "contradictions": "2",
                    "unrealistic": "3",
                    OTHER: "4",
                },
            ),
        ),
    ),
    texts=Texts(
        title=gettext_noop("Question"),
        noun=gettext_noop("The question"),
        error_title=gettext_noop("Question: %(error)s"),
        confusion_title=gettext_noop("Confusion on questions"),
        guideline=gettext_noop("Judge the question first."),
        missing_label=gettext_noop("The question needs a label: %s."),
        unknown_label=gettext_noop("“%(label)s” is not a label for a question. The labels are: %(labels)s."),
        unchanged_by_fix=gettext_noop("The verdict faults the question, and this fix leaves its words as they are."),
        blanked_by_fix=gettext_noop("The question cannot be blank. To remove the item, drop it."),
    ),
)

_ANSWER = Side(
    name="answer",
    column="answer_label",
    column_aliases=("answer_error_type", "model_output_solution_correctness", "is_correct"),
    text_field="answer",
    presence_column="has_answer",
    prerequisite=_QUESTION,
    prompt_heading="Solution",
    prompt_tag="solution",
    labels=(
        Label(
            code=CORRECT,
            symbol="a",
            key="q",
            name=gettext_noop("Correct"),
            meaning=gettext_noop(
                "Every step holds, and so does the result. A lucky result from wrong steps is not correct."
            ),
            example=gettext_noop("The area is width times length: 3 × 8 = 24 cm²."),
            aliases=_CORRECT_ALIASES,
        ),
        Label(
            code="logic_error",
            symbol="b",
            key="w",
            name=gettext_noop("Logic error"),
            meaning=gettext_noop(
                "It uses the wrong method, misreads a condition, or takes a step that does not follow."
            ),
            example=gettext_noop("The area is width plus length: 3 + 8 = 11 cm²."),
            aliases=("mathematical method", "logical error", "逻辑错误"),
        ),
        Label(
            code="computing_error",
            symbol="c",
            key="e",
            name=gettext_noop("Computing error"),
            meaning=gettext_noop(
                "The method is right, but it slips in arithmetic, algebra, rounding or a program's output."
            ),
            example=gettext_noop("The area is width times length: 3 × 8 = 21 cm²."),
            aliases=("computing problem", "computation error", "calculation error", "计算错误"),
        ),
        Label(
            code="expression_error",
            symbol="d",
            key="r",
            name=gettext_noop("Expression error"),
            meaning=gettext_noop("It breaks off, cannot be followed, or never gives an answer."),
            example=gettext_noop("To find the area, we take the width and"),
            aliases=("ability of expression", "表达错误", "表述错误"),
        ),
    ),
    details=(
        Detail(
            name="wrong_step",
            value_type=int,
            column_aliases=("first_wrong_step", "model_output_solution_first_error_step"),
            help_text="Counted from 1.",
        ),
        Detail(name="obvious", value_type=bool, column_aliases=("extent",)),
    ),
    details_template="annotator/judging/step_details.html",
    views=(
        View(granularity="label", title=gettext_noop("Answer: all labels")),
        View(
            granularity="detection",
            title=gettext_noop("Answer: correct or not"),
            scoring=Scoring(
                instruction="Check the solution below step by step. It is incorrect if it has",
                symbols=_DETECTION_SYMBOLS,
            ),
        ),
        View(
            granularity="type",
            title=gettext_noop("Answer: type of error"),
            scoring=Scoring(
                instruction=(
                    "The solution below is wrong. Find its first error, and say which kind of fault that is. It is"
                ),
                symbols={"logic_error": "0", "computing_error": "1", "expression_error": "2", OTHER: "3"},
            ),
        ),
    ),
    texts=Texts(
        title=gettext_noop("Answer"),
        noun=gettext_noop("The answer"),
        error_title=gettext_noop("Answer: %(error)s"),
        confusion_title=gettext_noop("Confusion on answers"),
        guideline=gettext_noop("Judge the answer only if the question is correct."),
        missing_label=gettext_noop("The answer needs a label: %s."),
        unknown_label=gettext_noop("“%(label)s” is not a label for an answer. The labels are: %(labels)s."),
        unchanged_by_fix=gettext_noop("The verdict faults the answer, and this fix leaves its words as they are."),
        blanked_by_fix=gettext_noop("The answer cannot be blank. To remove the item, drop it."),
        not_applicable=gettext_noop("An answer is judged only if the item has one and the question is correct."),
        missing_text=gettext_noop("The row says that the answer is wrong, but no answer was found for it."),
        missing_column=gettext_noop("The item has an answer, and the file has no column for the answer's label."),
        unexpected_details=gettext_noop("Only a wrong answer has a first wrong step or an obvious error."),
    ),
)

# By name, in the order in which they are judged. A side comes after its prerequisite.
SIDES = {side.name: side for side in (_QUESTION, _ANSWER)}
