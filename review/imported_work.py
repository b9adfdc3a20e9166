"""Restores decisions and fixes from an imported export, and counts the work of this app that depends on an import."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from annotator.importing.history_writer import StoredHistory
from annotator.importing.models import Import
from annotator.importing.raters import create_rater_account, match_raters
from annotator.items.models import Item
from review.decisions.models import Decision
from review.fixes.models import UNEDITED_DRAFT, Fix, ItemText
from review.llm.scoring.models import NO_PREDICTION, Run

IMPORTED_REVIEWER = "imported-reviewer"  # the account for decisions from an export, which names no reviewer


def restore_review_records(run: Import, rows: Sequence[StoredHistory]) -> None:
    """Store the accepted fixes, drops and standing decisions of re-imported `rows`."""
    Fix.objects.bulk_create(fix for row in rows for fix in _iter_fixes(row))
    notes = {
        item.pk: version.decision_note
        for row in rows
        for item, version in zip(row.items, row.history.versions, strict=True)
    }
    if decided_items := list(Item.objects.filter(pk__in=notes, basis=Item.Basis.DECISION)):
        match = match_raters([IMPORTED_REVIEWER], only_external=True)[IMPORTED_REVIEWER]
        reviewer_id = match.user_id or create_rater_account(run, IMPORTED_REVIEWER, match.username)
        Decision.objects.bulk_create(
            Decision(item=item, reviewer_id=reviewer_id, note=notes[item.pk], **item.labels.to_columns())
            for item in decided_items
        )


def _iter_fixes(row: StoredHistory) -> Iterator[Fix]:
    fields = {"batch_id": row.items[0].batch_id, "state": Fix.State.ACCEPTED}
    for (item, old), (result, new) in pairwise(zip(row.items, row.history.versions, strict=True)):
        changes = {
            name: getattr(new, name) or "" for name in ItemText._fields if getattr(new, name) != getattr(old, name)
        }
        model_name = "".join(filter(str.isprintable, new.suggested_by[:200]))
        yield Fix(item=item, result=result, note=new.fix_note, model_name=model_name, **changes, **fields)
    if row.history.drop_reason is not None:
        yield Fix(item=row.items[-1], drops=True, note=row.history.drop_reason, **fields)


def count_dependent_work(run: Import, items: QuerySet[Item]) -> Iterator[tuple[str, int]]:
    """Yield the name and the count of each kind of work that undoing `run`, which affects `items`, would invalidate."""
    fixes = Fix.objects.filter(batch=run.batch_id or 0, state__in=Fix.ACTIVE_STATES, updated_at__gte=run.created_at)
    yield _("Fixes in progress"), fixes.filter(item__in=items).exclude(pk__in=fixes.filter(UNEDITED_DRAFT)).count()
    if run.kind == Import.Kind.ITEMS:
        predictions = Run.objects.filter(batch=run.batch_id or 0, listed=True).values_list("marks", flat=True)
        yield (
            _("Models with predictions"),
            sum(bool(marks[run.rows.start :].strip(NO_PREDICTION)) for marks in predictions),
        )
