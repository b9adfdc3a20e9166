"""Stores the versions, votes and states of re-imported rows, in the transaction that inserts their items."""

from collections.abc import Sequence
from typing import NamedTuple

from django.conf import settings
from django.utils.module_loading import import_string

from annotator.batches.models import MAX_RATERS, Batch
from annotator.importing.exported.history import ExportedVersion, ExportedVote, RowHistory
from annotator.importing.models import Import, LabelUse
from annotator.importing.raters import create_rater_account, match_raters
from annotator.importing.readers import Rejection
from annotator.importing.sources import NewItem
from annotator.items import lifecycle
from annotator.items.models import LABEL_COLUMNS, Content, Item, escape_labels
from annotator.labelling.models import Vote
from annotator.labelling.settling import resettle_items
from annotator.taxonomy import build_presence_values, list_batch_sides
from mathvet.accounts.models import User
from mathvet.db.bulk import escape_optional_text, insert_rows

_UNCOUNTED_KINDS = (Vote.Kind.SET_ASIDE, *Vote.ON_GOLD)


class StoredHistory(NamedTuple):
    history: RowHistory
    items: list[Item]  # one for each of its versions


def infer_rater_count(rows: Sequence[NewItem | Rejection]) -> int | None:
    """Return the votes per item of the exported batch, or None if no first round is known to be complete."""
    histories = (row.history for row in rows if isinstance(row, NewItem) and row.history)
    versions = (version for history in histories for version in history.versions)
    complete_versions = (version for version in versions if version.basis == "consensus" or version.status == "review")
    counts = (sum(vote.kind == Vote.Kind.FIRST for vote in version.votes) for version in complete_versions)
    return min(max(counts, default=0), MAX_RATERS) or None


class HistoryWriter:
    def __init__(self, run: Import) -> None:
        self._run = run
        self._user_id_by_pseudonym: dict[str, int] = {}

    def store_histories(self, batch: Batch, history_by_item_id: dict[int, RowHistory]) -> None:
        """Store the history of each new item, which must be open. Its Content must exist."""
        originals = Item.objects.select_related("content").in_bulk(history_by_item_id)
        later_versions = [
            (originals[item_id], number, version)
            for item_id, history in history_by_item_id.items()
            for number, version in enumerate(history.versions[1:], 1)
        ]
        new_items = lifecycle.insert_versions(
            batch, [(original, number, build_presence_values(version)) for original, number, version in later_versions]
        )
        rows = {
            item_id: StoredHistory(history, [originals[item_id]]) for item_id, history in history_by_item_id.items()
        }
        contents = []
        for (original, _number, version), item in zip(later_versions, new_items, strict=True):
            rows[original.pk].items.append(item)
            texts = {name: getattr(version, name) for name in ("question", "answer", "reference_answer")}
            source = {"source_id": original.content.source_id, "source": original.content.source}
            contents.append(Content(item=item, fixed_steps=version.steps, **texts, **source))
        Content.objects.bulk_create(contents)
        versions = {
            item.pk: version
            for row in rows.values()
            for item, version in zip(row.items, row.history.versions, strict=True)
        }
        self._store_votes(batch, versions)
        lifecycle.restore_states(
            {item_id: state for row in rows.values() for item_id, state in self._build_states(batch, row).items()}
        )
        for path in settings.MATHVET_AFTER_RESTORING_ROWS:
            import_string(path)(self._run, list(rows.values()))

    def _store_votes(self, batch: Batch, version_by_item_id: dict[int, ExportedVersion]) -> None:
        self._match_annotators([vote for version in version_by_item_id.values() for vote in version.votes])
        sides = list_batch_sides(batch)
        votes = [
            (
                *(item_id, self._user_id_by_pseudonym[vote.pseudonym]),
                vote.kind if vote.kind in _UNCOUNTED_KINDS else Vote.Kind.EXTRA.value,
                *escape_labels(vote.labels.restrict_to_sides(sides)),
                *(escape_optional_text(vote.note), vote.seconds),
            )
            for item_id, version in version_by_item_id.items()
            # Settling assigns the seats in this order.
            for vote in sorted(
                version.votes, key=lambda vote: (vote.kind != Vote.Kind.FIRST, vote.kind != Vote.Kind.ESCALATION)
            )
        ]
        if votes:
            columns = ("item_id", "annotator_id", "kind", *LABEL_COLUMNS, "note", "seconds")
            insert_rows(Vote, columns, votes, batch_id=batch.pk, import_id=self._run.pk)
            resettle_items(batch, [item_id for item_id, version in version_by_item_id.items() if version.votes])

    def _match_annotators(self, votes: list[ExportedVote]) -> None:
        """Find the account of each pseudonym, or create one that keeps the pseudonym and cannot sign in."""
        user_ids = self._user_id_by_pseudonym
        is_simulated = {vote.pseudonym: vote.is_simulated for vote in votes if vote.pseudonym not in user_ids}
        user_ids.update(User.objects.filter(pseudonym__in=is_simulated).values_list("pseudonym", "pk"))
        if new_pseudonyms := [pseudonym for pseudonym in is_simulated if pseudonym not in user_ids]:
            for name, match in match_raters(new_pseudonyms, only_external=True).items():
                user_ids[name] = match.user_id or create_rater_account(
                    self._run, name, match.username, pseudonym=name, simulated=is_simulated[name]
                )

    def _build_states(self, batch: Batch, row: StoredHistory) -> dict[int, lifecycle.ExportedState]:
        history, sides = row.history, list_batch_sides(batch)
        is_gold = history.is_gold or self._run.options.get("labels") == LabelUse.GOLD
        gold_version = next((version for version in reversed(history.versions) if is_gold and version.verdict), None)
        last_fate = "" if history.drop_reason is None else Item.Fate.DROPPED
        return {
            item.pk: lifecycle.ExportedState(
                version.status,
                version.basis,
                version.verdict and version.verdict.restrict_to_sides(sides),
                last_fate if item is row.items[-1] else Item.Fate.FIXED,
                version is gold_version,
            )
            for item, version in zip(row.items, history.versions, strict=True)
        }
