import pytest

from annotator.guidelines.actions import set_precedent
from annotator.team.actions import set_gold
from review.decisions.actions import UNRESOLVED, decide_item
from tests.factories import COMPUTING_ERROR, CONTRADICTION, CORRECT, LOGIC_ERROR, make_batch, make_vote, make_votes

SPLIT_VOTES = (CORRECT, COMPUTING_ERROR, COMPUTING_ERROR)


@pytest.fixture
def items(annotators, reviewer, admin):
    """Rows: 0 consensus, 1 gold, 2 precedent, 3 unresolved, 4 open, 5 and 6 two votes to one, 7 a tie.

    `admin` made the decisions, and `reviewer` voted on row 6.
    """
    rows = [
        {"question": f"Question {row}", "answer": f"Working {row}", "traits": {"level": "1.50" if row % 2 else "1.5"}}
        for row in range(8)
    ]
    batch_items = list(make_batch(rows).items.order_by("row"))
    make_votes(batch_items[0], annotators, CORRECT)
    for item, labels in zip(batch_items[1:4], (COMPUTING_ERROR, LOGIC_ERROR, UNRESOLVED), strict=True):
        make_votes(item, annotators, *SPLIT_VOTES)
        decide_item(item, admin, labels, f"Note {item.row}")
    set_gold(batch_items[1], True, by=admin)
    set_precedent(batch_items[2], True, by=admin)
    make_vote(batch_items[4], annotators[0], CORRECT)
    make_votes(batch_items[5], annotators, *SPLIT_VOTES)
    make_votes(batch_items[6], [reviewer, *annotators[:2]], *SPLIT_VOTES)
    make_votes(batch_items[7], annotators, LOGIC_ERROR, COMPUTING_ERROR, CONTRADICTION)
    return batch_items
