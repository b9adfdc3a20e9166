"""The decisions that overruled an annotator's votes, with the reviewers' notes."""

from typing import NamedTuple

from django.db.models import Exists, F, OuterRef, Q

from annotator.batches.models import Batch
from annotator.items.models import Content, Item
from annotator.labelling.models import Vote
from annotator.labelling.visibility import (
    Access,
    exclude_votable_items,
    reveal_labels,
)
from annotator.taxonomy import SIDE_COLUMNS
from mathvet.accounts.models import User
from review.decisions.models import Decision
from review.reports.annotators.records import get_votes_on_decided_items

PAGE_SIZE = 10


class Overruling(NamedTuple):
    vote: Vote
    decision: Decision
    content: Content


class OverrulingPage(NamedTuple):
    entries: list[Overruling]
    older: int | None  # the `before` of the next page


def list_overrulings(batch: Batch, annotator: User, viewer: User, *, before: int | None = None) -> OverrulingPage:
    """Return one page of `annotator`'s overruled votes with ids below `before`, newest first.

    Items whose labels are not yet visible to `viewer` are excluded.
    """
    # As in `Labels.find_differing_side`, a side that only one of the two judged is not compared.
    label_mismatch = Q(
        *(
            Q(~Q(**{column: F(f"item__{column}")}), **{f"{column}__isnull": False, f"item__{column}__isnull": False})
            for column in SIDE_COLUMNS
        ),
        _connector=Q.OR,
    )
    visible = Exists(exclude_votable_items(viewer, Item.objects.filter(pk=OuterRef("item"))))
    votes = get_votes_on_decided_items(batch).filter(label_mismatch, visible, batch=batch, annotator=annotator)
    page_votes = list((votes.filter(pk__lt=before) if before else votes).order_by("-id")[: PAGE_SIZE + 1])
    current_decisions = Decision.objects.filter(item__in=[vote.item_id for vote in page_votes], standing=True)
    decisions = {
        decision.item_id: decision
        for decision in current_decisions.select_related("item__content").defer("item__content__source")
    }
    shown_items = [decisions[vote.item_id].item for vote in page_votes[:PAGE_SIZE] if vote.item_id in decisions]
    revealed = reveal_labels(viewer, shown_items, Access.BROWSE)
    entries = [
        Overruling(vote, decision, decision.item.content)
        for vote in page_votes[:PAGE_SIZE]
        if vote.item_id in revealed and (decision := decisions.get(vote.item_id))
    ]
    return OverrulingPage(entries, page_votes[PAGE_SIZE - 1].pk if len(page_votes) > PAGE_SIZE else None)
