"""Replaces the votes of an import atomically. The transaction rewrites and settles only the votes that differ."""

from itertools import batched

from annotator.batches.models import Batch
from annotator.importing.models import Import
from annotator.importing.raters import delete_unused_rater_accounts, transfer_rater_accounts
from annotator.importing.undo import ITEMS_PER_TRANSACTION, lock_undoable_import, mark_undone
from annotator.importing.votes.vote_file import ParsedVote
from annotator.items.models import LABEL_COLUMNS
from annotator.labelling.models import Vote
from annotator.labelling.settling import resettle_items
from annotator.taxonomy import Labels
from mathvet.db.bulk import insert_rows

INSERTED_VOTE_COLUMNS = ("item_id", "annotator_id", "kind", *LABEL_COLUMNS, "note")

type VoteKey = tuple[int, int]  # the ids of the item and the annotator


class VoteReplacement:
    """Collects the votes of `run` that have the item and the rater of a vote of `replaced_import`."""

    def __init__(self, replaced_import: Import, run: Import, batch: Batch) -> None:
        self._replaced_import, self._run, self._batch = replaced_import, run, batch
        self._new_labels_by_vote_id: dict[int, Labels] = {}
        self._unchanged_vote_ids: list[int] = []
        self._changed_rows: list[tuple] = []

    def load_votes(
        self, item_ids: list[int], existing_votes: dict[VoteKey, tuple[int | None, Labels]]
    ) -> dict[VoteKey, Vote]:
        """Return the votes on `item_ids` that can still be replaced. Update `existing_votes`, which holds each vote's
        import id and labels, to the state after the replacement.
        """
        replaceable_votes = {}
        for vote in Vote.objects.filter(item_id__in=item_ids, import_id=self._replaced_import.pk):
            key = vote.item_id, vote.annotator_id
            if vote.pk in self._new_labels_by_vote_id:
                existing_votes[key] = self._run.pk, self._new_labels_by_vote_id[vote.pk]
            else:
                existing_votes.pop(key, None)
                replaceable_votes[key] = vote
        return replaceable_votes

    def add_vote(self, stored_vote: Vote, new_vote: ParsedVote, row: tuple) -> None:
        """Record that `new_vote`, whose INSERTED_VOTE_COLUMNS are `row`, replaces `stored_vote`."""
        self._new_labels_by_vote_id[stored_vote.pk] = new_vote.labels
        if (stored_vote.labels, stored_vote.note) == (new_vote.labels, new_vote.note):
            self._unchanged_vote_ids.append(stored_vote.pk)
        else:
            self._changed_rows.append(row)

    def replace_votes(self) -> None:
        """Undo the replaced import and store the collected votes. Call it in the transaction that stores the report."""
        replaced_import, run, batch = self._replaced_import, self._run, self._batch
        lock_undoable_import(replaced_import, batch)
        for vote_ids in batched(self._unchanged_vote_ids, ITEMS_PER_TRANSACTION):
            Vote.objects.filter(pk__in=vote_ids).update(import_id=run.pk)
        obsolete_votes = batch.votes.filter(import_id=replaced_import.pk)
        item_ids = sorted(set(obsolete_votes.values_list("item", flat=True).iterator()))
        obsolete_votes.delete()
        for rows in batched(self._changed_rows, ITEMS_PER_TRANSACTION):
            insert_rows(Vote, INSERTED_VOTE_COLUMNS, rows, batch_id=batch.pk, import_id=run.pk)
        resettle_items(batch, item_ids)
        mark_undone(replaced_import, run.created_by)
        delete_unused_rater_accounts(replaced_import)
        transfer_rater_accounts(replaced_import, run)
