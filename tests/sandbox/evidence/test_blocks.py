import pytest

from sandbox.evidence.blocks import Program, find_programs


@pytest.mark.parametrize(
    "answer",
    [
        "So:\n```python\nprint(1)\n```\n```output\n2\n```\nDone.",
        "So:\r\n```Python\r\nprint(1)\r\n```\r\n\r\n```output\r\n2\r\n```",
        "Like this: ```py\nprint(1)```\n```output\n2```",
        "~~~python\nprint(1)\n~~~\nwhich gives\n~~~output\n2\n~~~",
        "1. Run it:\n   ```python\n   print(1)\n   ```\n   ```output\n   2\n   ```",
        "<llm-code>\nprint(1)\n</llm-code>\n<llm-code-output>\n2\n</llm-code-output>",
        "```python\nprint(1)\n```\n**Output:**\n```\n2\n```",
    ],
)
def test_program_and_output_are_parsed_in_each_syntax(answer):
    assert find_programs(answer) == [Program("print(1)", "2")]


def test_output_is_assigned_to_preceding_program():
    answer = "```python\na\n```\n```python\nb\n```\n```output\n1\n```\n```output\n2\n```\n```python\nc\n```"
    assert find_programs(answer) == [Program("a"), Program("b", "1"), Program("c")]


def test_unrelated_blocks_are_not_parsed_as_output():
    assert find_programs("```python\na\n```\nAs a table:\n```\n1 2\n```") == [Program("a")]
    assert find_programs("```python\na\n```\n```cpp\nb\n```\n```output\n1\n```") == [Program("a")]


def test_truncated_program_is_ignored():
    assert find_programs("```python\nprint(1") == []


def test_invalid_indentation_is_preserved():
    assert find_programs("```python\n  a = 1\n```") == [Program("  a = 1")]
