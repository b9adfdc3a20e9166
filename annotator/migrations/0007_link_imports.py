"""Link stored items and votes to their imports, where the reports and the history determine that."""

from typing import Any

from django.db import migrations


def link_imports(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    imports = apps.get_model("annotator", "Import").objects.using(database)
    events = apps.get_model("mathvet", "Event").objects.using(database).filter(topic="import").order_by("pk")
    drafts = imports.filter(batch=None, report__isnull=True, kind="items", created_by__isnull=False)
    drafts.exclude(job__state__in=["queued", "running"]).update(needs_new_batch=True)
    for batch in apps.get_model("annotator", "Batch").objects.using(database):
        for kind, summary in (("items", "Imported items"), ("votes", "Imported votes")):
            runs = list(imports.filter(batch=batch, kind=kind, report__isnull=False).select_related("job"))
            is_order_known = _set_finish_times(runs, list(events.filter(batch_id=batch.pk, summary=summary)))
            if kind == "votes":
                _link_votes(apps.get_model("annotator", "Vote").objects.using(database).filter(batch=batch), runs)
            elif is_order_known and sum(run.report["imported"] for run in runs) == batch.size:
                _link_items(runs)
            imports.bulk_update(runs, ["finished_at", "first_row", "item_count", "has_votes"])


def _set_finish_times(runs: list[Any], events: list[Any]) -> bool:
    """Sort `runs` by the time of their history entries. Return whether each has an entry."""
    runs.sort(key=lambda run: (run.job and run.job.finished_at) or run.created_at)
    has_all_events = True
    for run in runs:
        details = {"file": run.name, **{name: run.report[name] for name in ("imported", "duplicates", "rejected")}}
        event = next((event for event in events if details.items() <= event.details.items()), None)
        run.finished_at = event.at if event else run.created_at
        has_all_events &= event is not None
        if event:
            events.remove(event)
    runs.sort(key=lambda run: run.finished_at)
    return has_all_events


def _link_items(runs: list[Any]) -> None:
    """An import appends its rows. Their indexes are known if it read one file and left nothing out."""
    first_row = 0
    for run in runs:
        run.first_row, run.item_count = first_row, run.report["imported"]
        is_complete = not run.report["duplicates"] + run.report["rejected"]
        if is_complete and len(run.local_paths or run.stored_files) == 1:
            file = run.files.create(name=run.name, mappings=list(filter(None, [run.report.get("mapping")])))
            for index in range(0, run.item_count, 1000):
                outcomes = "i" * min(1000, run.item_count - index)
                file.row_outcomes.create(first_index=index, first_row=first_row + index, outcomes=outcomes)
        first_row += run.item_count


def _link_votes(votes: Any, runs: list[Any]) -> None:
    """An imported vote has no duration, and was cast while its import ran."""
    for run in runs:
        candidates = votes.filter(import_id=None, seconds=None, cast_at__range=(run.created_at, run.finished_at))
        if candidates.count() == run.report["imported"]:
            run.has_votes = bool(candidates.update(import_id=run.pk))


class Migration(migrations.Migration):
    dependencies = [("annotator", "0006_import_records"), ("mathvet", "0001_initial")]

    operations = [migrations.RunPython(link_imports, migrations.RunPython.noop)]
