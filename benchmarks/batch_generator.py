"""Fills a batch with generated items and simulated votes, far faster than importing and voting would."""

import json
import random
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from annotator.batches.models import Batch
from annotator.items.models import Content, Item
from annotator.items.patterns import to_pattern
from annotator.labelling.models import Serving, Vote
from annotator.taxonomy import (
    PRESENCE_COLUMNS,
    SIDE_COLUMNS,
    STANDARD_SIDES,
    Labels,
    build_correct_labels,
)
from mathvet.accounts.models import User
from mathvet.db.bulk import insert_rows
from mathvet.history.models import Event, Topic
from mathvet.roles import Role
from review.decisions.models import Decision

CORRECT_LABELS = build_correct_labels(STANDARD_SIDES)
ERROR_LABELS = [
    build_correct_labels(side.chain)._replace(**{side.name: code})
    for side in STANDARD_SIDES
    for code in side.error_codes
]
_ITEMS_PER_TRANSACTION = 10_000
_ITEM_COLUMNS = ("row", "traits", "position", "status", "basis", "reason", "votes_wanted", "pattern", "gold")


def generate_batch(
    name: str, item_count: int, *, labelled_fraction: float = 1, annotator_count: int = 20, seed: int = 0
) -> Batch:
    """Create a batch of `item_count` items, of which `labelled_fraction` have their three votes.

    25% of the items are faulty, and 10% of the votes are wrong. 5% of unanimous items are spot-checked, and 80% of the
    items in review are decided. One item in 200 is gold, and every annotator has voted on it as a check.
    """
    batch = Batch.objects.create(name=name, simulated=True, spot_check_percent=5, check_percent=5)
    annotator_ids = [
        _get_or_create_simulated_user(f"simulated-annotator-{number}", Role.ANNOTATOR)
        for number in range(1, annotator_count + 1)
    ]
    reviewer_id, rng = _get_or_create_simulated_user("simulated-reviewer", Role.REVIEWER), random.Random(seed)
    for start in range(0, item_count, _ITEMS_PER_TRANSACTION):
        with transaction.atomic():
            _generate_rows(
                batch,
                range(start, min(item_count, start + _ITEMS_PER_TRANSACTION)),
                labelled_fraction,
                annotator_ids,
                reviewer_id,
                rng,
            )
    batch.size = item_count
    batch.save()
    return batch


def vacuum_database() -> None:
    """Run VACUUM ANALYZE on PostgreSQL, as autovacuum would have on a site that accumulated this data over days."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")


def _get_or_create_simulated_user(name: str, role: Role) -> int:
    return User.objects.get_or_create(username=name, simulated=True, defaults={"role": role, "password": "!"})[0].pk


def _generate_rows(
    batch: Batch, rows: range, labelled_fraction: float, annotator_ids: list[int], reviewer_id: int, rng: random.Random
) -> None:
    items: list[tuple[Any, ...]] = []
    contents, votes, decisions = [], [], []
    for row in rows:
        true_labels, position_fraction = (
            rng.choice(ERROR_LABELS) if rng.random() < 0.25 else CORRECT_LABELS,
            rng.random(),
        )
        gold = row % 200 == 199
        voters = (
            annotator_ids if gold else rng.sample(annotator_ids, batch.raters * (position_fraction < labelled_fraction))
        )
        vote_labels = [
            true_labels if rng.random() < 0.9 else rng.choice([CORRECT_LABELS, *ERROR_LABELS]) for _ in voters
        ]
        status, basis, reason = ("settled", "import", "") if gold else _choose_item_state(vote_labels, rng)
        if basis == Item.Basis.DECISION:
            decisions.append((row, reason, *true_labels.codes))
        verdict = {"": Labels(), "consensus": vote_labels[0] if vote_labels else true_labels}.get(basis, true_labels)
        facets = {"id": f"p{row}", "generator": f"model-{rng.randrange(6)}", "level": str(rng.randint(1, 5))}
        state = (
            status,
            basis,
            "" if basis else reason,
            0 if vote_labels else batch.raters,
            "" if gold else to_pattern(vote_labels),
        )
        items.append((row, json.dumps(facets), 1 + int(position_fraction * 2**48), *state, gold, *verdict.codes))
        text = {"question": f"What is ${row} + 1$?", "answer": f"Add one to ${row}$.\n\nThat is ${row + 1}$."}
        contents.append((row, *text.values(), json.dumps(text | facets)))
        for slot, (voter, labels) in enumerate(zip(voters, vote_labels, strict=True), 1):
            kind_and_slot = ("check", None) if gold else ("first", slot)
            votes.append((row, voter, *kind_and_slot, rng.lognormvariate(3.5, 0.6), *labels.codes))

    presence = {column: side in STANDARD_SIDES for column, side in PRESENCE_COLUMNS.items()}
    insert_rows(Item, _ITEM_COLUMNS + SIDE_COLUMNS, items, batch_id=batch.pk, **presence)
    item_id_by_row = dict(batch.item_set.filter(row__gte=rows.start).values_list("row", "pk"))

    def insert_item_rows(model: Any, columns: tuple[str, ...], records: list[Any], **shared_values: Any) -> None:
        insert_rows(
            model, ("item_id", *columns), [(item_id_by_row[row], *values) for row, *values in records], **shared_values
        )

    now = timezone.now()
    insert_item_rows(Content, ("question", "answer", "source"), contents)
    insert_item_rows(Vote, ("annotator_id", "kind", "seat", "seconds", *SIDE_COLUMNS), votes, batch_id=batch.pk)
    servings = [(row, voter, None if slot else kind) for row, voter, kind, slot, *_ in votes]
    insert_item_rows(
        Serving, ("user_id", "gold_kind"), servings, batch_id=batch.pk, state="voted", served_at=now, expires_at=now
    )
    insert_item_rows(
        Event, ("actor_id",), [vote[:2] for vote in votes], batch_id=batch.pk, topic=Topic.VOTE, summary="Voted"
    )
    insert_item_rows(Decision, ("reason", *SIDE_COLUMNS), decisions, reviewer_id=reviewer_id, decided_at=now)


def _choose_item_state(vote_labels: list[Labels], rng: random.Random) -> tuple[str, str, str]:
    """Return (status, basis, review reason) for an item with `vote_labels`."""
    if not vote_labels:
        return "open", "", ""
    if len(set(vote_labels)) == 1 and rng.random() >= 0.05:
        return "settled", "consensus", ""
    reason = "spot_check" if len(set(vote_labels)) == 1 else "disagreement"
    return ("settled", "decision", reason) if rng.random() < 0.8 else ("review", "", reason)
