import pytest

from annotator.rendering import split_steps

CODE = "```python\nx = 2\n\nprint(x)\n```\n\n```output\n2\n```"
CASES = {
    "gsm8k": ("\n", ["2*3=<<2*3=6>>6 pens", "so 6+1=<<6+1=7>>7. That is all.", "#### 7"]),
    "paragraphs": ("\n\n", ["One. Still one.", "Two.\nStill two.", "Three."]),
    "lines": ("\n", ["We have\n  a = 1\n⇒ b = 2", "Then c = 3.", "Answer: 3"]),
    "sentences": (" ", ["Mr. Li has $2.50.", "Then $x = 1.$", "**Yes. Done.** It is 3."]),
    "chinese": ("", ["先算2+3=5。", "再算5×2=10。", "答：10个。"]),
    "plan_joins_step_one": (
        "\n\n",
        [
            "Hello!\n\n1. Add\n2. Halve\n\n**Step 1: Add**\n\n1. Take 2.\n2. Take 4.\n\nThat is 6.",
            "**Step 2: Halve**\n\nWe halve 6.\n\nThat is 3.",
            "Therefore, it is 3.",
        ],
    ),
    "working_before_a_list": ("\n\n", ["Let $a = 1$.", "1. Add.", "2. Stop."]),
    "items": ("\n", ["Do this:\n1. Add:\n   - 2\n\n   - 3\n\nIt is 5.", "2. Halve.\n   1. Once.", "3. Stop."]),
    "display_math": ("\n\n", ["Add:\n\n\\[\na\n\n1. b\n\\]\n\nwhere b is 2.", "Next.", "Done."]),
    "code": ("\n", [f"Check it.\n{CODE}", f"Again:\n{CODE}", "It is 2."]),
    "table": ("\n", ["See this.\n| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |", "It is 4."]),
    "heading": ("\n\n", ["## Setup\n\nLet x be 1.\n\n---", "## Work\n\nDouble it.", "Done."]),
    "one": ("", ["42"]),
}


@pytest.mark.parametrize("name", CASES)
def test_answer_is_split_into_expected_steps(name):
    separator, steps = CASES[name]
    assert split_steps(separator.join(steps)) == steps
    assert split_steps(separator.join(steps).replace("\n", "\r\n")) == steps


def test_blank_answer_has_no_steps():
    assert split_steps(" \n\t") == []
