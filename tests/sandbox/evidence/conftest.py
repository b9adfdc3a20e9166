import pytest

from tests.factories import make_batch

ROWS = [
    {"answer": "```python\nprint(30 - 30 // 3)\n```\n```output\n27\n```\nSo $\\boxed{27}$.", "reference_answer": "20"},
    {"answer": "```python\nprint('<b>', total)\n```\n```output\n<b> 4\n```"},
    {"answer": "Two and two.\n#### 4", "reference_answer": "4"},
    {"answer": "There is nothing to run here."},
    {},
]


@pytest.fixture
def batch(db):
    """Five items: fabricated output, failing program, correct answer, nothing to check, and no answer."""
    return make_batch([{"question": "How many?", **row} for row in ROWS])


@pytest.fixture
def items(batch):
    return list(batch.items.order_by("row"))
