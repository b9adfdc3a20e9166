import importlib

import pytest
from django.apps import apps
from django.db import connection

from annotator.importing.records import get_row_origin
from annotator.models import Batch, Import, ImportedFile, Vote
from tests.deployment.test_backups import STORED_BACKUPS


@pytest.mark.no_database
def test_items_of_release_0_1_link_to_their_imports(installation):
    installation.run_command("restore", STORED_BACKUPS[0])
    runs = installation.run_command("imports", "--batch", "demo", "--rows")["imports"]
    row_count = sum(run["report"]["imported"] for run in runs)
    assert [row["row"] for run in runs for row in run["rows"]] == list(range(row_count)) != []


def test_only_what_the_reports_determine_is_linked(run_command, tmp_path):
    path = tmp_path / "rows.csv"
    for command, text in [
        ("import", "question\nA\nB"),
        ("import", "question\nA\nC"),
        ("import_votes", "row,rater,label\n0,a,correct"),
    ]:
        path.write_text(text)
        report = run_command(command, path, "--batch", "sums")
    ImportedFile.objects.all().delete()
    Import.objects.update(first_row=None, item_count=0, finished_at=None, has_votes=False)
    Vote.objects.update(import_id=None)
    importlib.import_module("annotator.migrations.0007_link_imports").link_imports(apps, connection.schema_editor())
    origins = [get_row_origin(Batch.objects.get(), row) for row in range(3)]
    assert [(origin.run.first_row, origin.index) for origin in origins] == [(0, 0), (0, 1), (2, None)]
    assert run_command("undo_import", str(report["id"]))["removed"] == 1
    assert not Vote.objects.exists()
