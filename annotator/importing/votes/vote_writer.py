"""Stores external votes. They count towards an item's first-round votes and settle it by the same rule as any vote."""

from collections import Counter
from collections.abc import Iterator

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.importing.files import provide_import_path
from annotator.importing.models import Import
from annotator.importing.raters import create_rater_account
from annotator.importing.readers import Rejection
from annotator.importing.reports import build_empty_import_error, store_rejections
from annotator.importing.undo import delete_imported_votes, get_replaced_import
from annotator.importing.votes.replacement import INSERTED_VOTE_COLUMNS, VoteReplacement
from annotator.importing.votes.vote_file import ParsedChunk, ParsedVote, VoteFile
from annotator.items import lifecycle
from annotator.items.models import LABEL_COLUMNS, Content, escape_labels
from annotator.labelling.models import Vote
from annotator.labelling.settling import resettle_items
from annotator.taxonomy import Labels
from mathvet.db.bulk import escape_optional_text, insert_rows
from mathvet.history.models import Topic, record_event
from mathvet.jobs.models import Job
from mathvet.jobs.runner import Progress


def import_votes(run: Import, progress: Progress) -> None:
    """Check the whole file, then store its votes in short transactions. If that fails, delete them again.

    The votes of an import that `run` corrects change only in the last transaction.
    """
    run.rejected_rows.all().delete()
    unfinished_imports = Import.objects.filter(batch=run.batch, kind=run.kind, report__isnull=True, has_votes=True)
    for unfinished_import in unfinished_imports.select_related("job"):  # left by a killed worker
        if unfinished_import == run or not unfinished_import.is_running:
            delete_imported_votes(unfinished_import)
    with provide_import_path(run) as path:
        file = VoteFile(run, path)
        file.check_file(progress.report_progress)
        try:
            _VoteWriter(run, file, progress).write_votes()
        except BaseException:
            # A later attempt of the job deletes these votes itself, and may already have stored its own.
            if not Job.objects.filter(pk=progress.job.pk, attempt__gt=progress.job.attempt).exists():
                delete_imported_votes(run)
            raise


class _VoteWriter:
    def __init__(self, run: Import, file: VoteFile, progress: Progress) -> None:
        self.run, self.file, self.batch, self.progress = run, file, file.batch, progress
        self.counts: Counter[str] = Counter()
        self.user_id_by_rater = {name: match.user_id for name, match in file.raters.items() if match.user_id}
        self.new_raters: list[str] = []
        replaced_import = get_replaced_import(run)
        self.replacement = VoteReplacement(replaced_import, run, self.batch) if replaced_import else None

    def write_votes(self) -> None:
        run = self.run
        Import.objects.filter(pk=run.pk).update(has_votes=True)
        for chunk in self.file.iter_chunks():
            self._write_chunk(chunk)
            self.progress.report_progress(100 + int(self.file.read_context.fraction_read * 900), 1000)
        counts = {name: self.counts[name] for name in ("imported", "duplicates", "rejected")}
        if not counts["imported"] + counts["duplicates"]:
            raise build_empty_import_error(run)
        with transaction.atomic():
            self.progress.check_ownership()
            if self.replacement:
                self.replacement.replace_votes()
            notes = [*self.file.read_context.notes, *self._iter_notes()]
            run.report, run.finished_at = {**counts, "notes": notes}, timezone.now()
            run.has_votes = bool(counts["imported"])
            run.save(update_fields=["report", "finished_at", "has_votes"])
            summary = gettext_noop("Imported votes")
            record_event(run.created_by, Topic.IMPORT, summary, batch=run.batch, file=run.name, **counts)

    def _write_chunk(self, chunk: ParsedChunk) -> None:
        item_ids = sorted({vote.item.pk for vote in chunk.votes})
        with transaction.atomic():
            self.progress.check_ownership()
            self.batch.refresh_from_db()
            check_not_archived(self.batch)
            lifecycle.lock_item_ids(item_ids)
            Content.objects.bulk_update(chunk.unfrozen_contents, ["fixed_steps"])
            if votes := self._build_vote_rows(chunk, item_ids):
                insert_rows(Vote, INSERTED_VOTE_COLUMNS, votes, batch_id=self.batch.pk, import_id=self.run.pk)
                resettle_items(self.batch, item_ids)
            store_rejections(self.run, sorted(chunk.rejections))
        self.counts.update(rejected=len(chunk.rejections))

    def _iter_notes(self) -> Iterator[str]:
        yield self.file.describe_match()
        raters = self.file.raters
        if names := [f"{name} → {match.username}" for name, match in raters.items() if match.user_id]:
            yield _("These raters were matched to accounts: %(names)s.") % {"names": ", ".join(names)}
        if self.new_raters:
            yield _("These raters got accounts that cannot sign in: %(names)s.") % {"names": ", ".join(self.new_raters)}
        if extra_count := self.batch.votes.filter(import_id=self.run.pk, kind=Vote.Kind.EXTRA).count():
            note = _("Votes past the batch's %(raters)d per item: %(count)d. They are kept, and left out of agreement.")
            yield note % {"raters": self.batch.raters, "count": extra_count}

    def _build_vote_rows(self, chunk: ParsedChunk, item_ids: list[int]) -> list[tuple]:
        """Return the rows to insert now. Pass those that replace a stored vote to `self.replacement`."""
        stored_votes = Vote.objects.filter(item_id__in=item_ids).values_list(
            "item_id", "annotator_id", "import_id", *LABEL_COLUMNS
        )
        existing_votes = {
            (item_id, user_id): (import_id, Labels(*values)) for item_id, user_id, import_id, *values in stored_votes
        }
        replaceable_votes = self.replacement.load_votes(item_ids, existing_votes) if self.replacement else {}
        set_aside_user_ids = set(self.batch.members.filter(set_aside=True).values_list("user_id", flat=True))
        votes = []
        for vote in chunk.votes:
            key = vote.item.pk, self.user_id_by_rater.get(vote.rater) or self._create_account(vote.rater)
            if key not in existing_votes:
                existing_votes[key] = self.run.pk, vote.labels
                self.counts["imported"] += 1
                # settling may later promote it to a first-round vote
                kind = "set_aside" if key[1] in set_aside_user_ids else "extra"
                row = (*key, kind, *escape_labels(vote.labels), escape_optional_text(vote.note))
                if self.replacement and key in replaceable_votes:
                    self.replacement.add_vote(replaceable_votes[key], vote, row)
                else:
                    votes.append(row)
            elif existing_votes[key][1] == vote.labels:
                self.counts["duplicates"] += 1
            else:
                chunk.rejections.append(self._build_conflict_rejection(vote, existing_votes[key][0]))
        return votes

    def _build_conflict_rejection(self, vote: ParsedVote, import_id: int | None) -> Rejection:
        reason = _("%(rater)s already has another vote on this item.") % {"rater": vote.rater}
        if import_id not in (None, self.run.pk):
            hint = _("To correct it, replace import %(id)d: choose Correct on its page, or pass --replace %(id)d.")
            reason = f"{reason} {hint % {'id': import_id}}"
        return Rejection(vote.row.line, reason, vote.row.source.decode())

    def _create_account(self, name: str) -> int:
        username = self.file.raters[name].username
        self.user_id_by_rater[name] = create_rater_account(self.run, name, username)
        self.new_raters.append(username)
        return self.user_id_by_rater[name]
