import pytest

from tests.factories import COMPUTING_ERROR, make_batch, make_votes


@pytest.fixture
def faulty_item(annotators):
    item = make_batch([{"question": "What is 6 × 7?", "answer": "It is 41."}]).items.get()
    make_votes(item, annotators, COMPUTING_ERROR)
    return item
