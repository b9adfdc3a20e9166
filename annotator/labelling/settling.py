"""Seats and counts an item's votes, and passes the tally to the lifecycle. Call it after any change to votes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import batched
from typing import Any

from django.db import transaction
from django.utils.translation import gettext_noop

from annotator.batches.models import Batch
from annotator.items import lifecycle
from annotator.items.models import CLOSED, Item
from annotator.items.patterns import to_pattern
from annotator.labelling.models import Vote
from annotator.taxonomy import Labels
from mathvet.jobs.actions import list_jobs
from mathvet.jobs.models import Job
from mathvet.jobs.registry import OnConflict, register_job
from mathvet.jobs.runner import Progress

SETTLEMENT_SETTINGS = ("raters", "require_step", "escalate_to", "spot_check_percent")
_ITEMS_PER_TRANSACTION = 250


def settle_item(batch: Batch, item: Item, votes: Sequence[Vote]) -> list[Vote]:
    """Assign free seats to EXTRA votes, oldest first, and set the state of the locked `item`.

    Call it inside `lifecycle.save_tallies`. Returns the votes whose seat changed, which the caller must save.
    """
    # A vote cast concurrently with a decrease of `batch.raters` may have a seat above the new limit.
    changed_votes = [vote for vote in votes if vote.kind == Vote.Kind.FIRST and (vote.seat or 0) > batch.raters]
    for vote in changed_votes:
        vote.kind, vote.seat = Vote.Kind.EXTRA, None
    extra_votes = [vote for vote in votes if vote.kind == Vote.Kind.EXTRA]
    while True:
        counted_votes = [vote for vote in votes if vote.seat]
        first_round = [vote.labels for vote in counted_votes if vote.kind == Vote.Kind.FIRST]
        counted_labels = [vote.labels for vote in counted_votes]
        tally = _tally_votes(batch, item, first_round, counted_labels)
        if item.basis == Item.Basis.MAJORITY:
            tally = tally._replace(majority=find_majority(batch, counted_labels))
        lifecycle.apply_tally(item, tally)
        in_first_round = len(first_round) < batch.raters
        if not extra_votes or not (in_first_round or item.status == Item.Status.OPEN):
            return changed_votes
        vote, used_seats = extra_votes.pop(0), {vote.seat for vote in counted_votes}
        vote.kind = Vote.Kind.FIRST if in_first_round else Vote.Kind.ESCALATION
        vote.seat = 1 if in_first_round else batch.raters + 1
        while vote.seat in used_seats:
            vote.seat += 1
        if not any(vote is other for other in changed_votes):
            changed_votes.append(vote)


def _tally_votes(batch: Batch, item: Item, first_round: list[Labels], counted_labels: list[Labels]) -> lifecycle.Tally:
    pattern = to_pattern(first_round)
    if missing_vote_count := batch.raters - len(first_round):
        return lifecycle.Tally(pattern, votes_wanted=missing_vote_count)
    keys = [get_agreement_key(batch, labels) for labels in counted_labels]
    top_key, top_count = Counter(keys).most_common(1)[0]
    if top_count >= batch.raters and 2 * top_count > len(counted_labels):
        verdict = merge_labels([labels for labels, key in zip(counted_labels, keys, strict=True) if key == top_key])
        is_spot_checked = top_count == len(counted_labels) and _is_sampled_for_spot_check(batch, item)
        return lifecycle.Tally(pattern, consensus=verdict, is_spot_checked=is_spot_checked)
    free_seat_count = batch.escalate_to - len(counted_labels)
    can_reach_consensus = free_seat_count > 0 and top_count + free_seat_count >= batch.raters
    return lifecycle.Tally(pattern, votes_wanted=int(can_reach_consensus))


def get_agreement_key(batch: Batch, labels: Labels) -> Hashable:
    """Return the part of `labels` on which votes in `batch` must agree."""
    return labels.codes, labels.wrong_step if batch.require_step else None


def find_majority(batch: Batch, counted_labels: Sequence[Labels]) -> Labels | None:
    """Return the labels that more than half of the votes have, counting missing first-round votes, or None."""
    labels_by_key = defaultdict(list)
    for labels in counted_labels:
        labels_by_key[get_agreement_key(batch, labels)].append(labels)
    largest_group = max(labels_by_key.values(), key=len, default=[])
    return merge_labels(largest_group) if 2 * len(largest_group) > max(len(counted_labels), batch.raters) else None


def merge_labels(agreeing_labels: list[Labels]) -> Labels:
    """Merge `agreeing_labels`. A field is set only if all its non-None values are equal."""
    values_by_field: list[set[Any]] = [set(column) - {None} for column in zip(*agreeing_labels, strict=True)]
    return Labels(*(values.pop() if len(values) == 1 else None for values in values_by_field))


def _is_sampled_for_spot_check(batch: Batch, item: Item) -> bool:
    # The last two digits of `position` are random, hidden from annotators, and stable when a vote changes.
    return abs(item.position) % 100 < batch.spot_check_percent


def resettle_items(batch: Batch, item_ids: Iterable[int]) -> None:
    """Settle and save `item_ids`, in short transactions so that voting is not blocked."""
    for chunk in batched(item_ids, _ITEMS_PER_TRANSACTION):
        with transaction.atomic():
            _resettle_chunk(batch, chunk)


def _resettle_chunk(batch: Batch, item_ids: Sequence[int]) -> None:
    items = list(lifecycle.lock_items(Item.objects.filter(pk__in=item_ids)).defer("traits"))
    batch.refresh_from_db(fields=SETTLEMENT_SETTINGS)  # after locking, so that the latest settings apply
    votes_by_item = defaultdict(list)
    for vote in Vote.objects.filter(item_id__in=item_ids).defer("note", "cast_at").order_by("pk"):
        votes_by_item[vote.item_id].append(vote)
    votes_by_seat = defaultdict(list)
    with lifecycle.save_tallies(items):
        for item in items:
            for vote in settle_item(batch, item, votes_by_item[item.pk]):
                votes_by_seat[vote.kind, vote.seat].append(vote.pk)
    for (kind, seat), ids in votes_by_seat.items():
        Vote.objects.filter(pk__in=ids).update(kind=kind, seat=seat)


def iter_chunks(item_ids: Sequence[int], progress: Progress) -> Iterable[Sequence[int]]:
    for index, chunk in enumerate(batched(item_ids, _ITEMS_PER_TRANSACTION)):
        progress.report_progress(index * _ITEMS_PER_TRANSACTION, len(item_ids))
        yield chunk


@register_job(
    "resettle_batch",
    gettext_noop("Applying new settings"),
    subject="resettlement:{batch_id}",
    on_conflict=OnConflict.REPLACE,
)
def resettle_batch(progress: Progress, batch_id: int) -> dict[str, int]:
    batch, result = Batch.objects.get(pk=batch_id), {"recounted": 0}
    progress.set_partial_result_builder(result.copy)
    for chunk in iter_chunks(
        list(batch.items.exclude(CLOSED).exclude(pattern="").values_list("pk", flat=True)), progress
    ):
        resettle_items(batch, chunk)
        result["recounted"] += len(chunk)
    return result


def is_resettling_interrupted(batch: Batch) -> bool:
    """Whether the latest resettle_batch job was cancelled or failed, leaving some items on the old settings."""
    latest_job = list_jobs(resettle_batch, batch).first()
    return latest_job is not None and not latest_job.is_active and latest_job.state != Job.State.DONE
