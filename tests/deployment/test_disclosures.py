"""What version 0.1 stored about seen labels and score resets survives the upgrade."""

import json

import pytest

pytestmark = pytest.mark.no_database

# Runs in the installation's shell. It stores rows through the models of the first migration, and then upgrades.
UPGRADE_SCRIPT = """
import json
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

loader = MigrationLoader(connection)
get_model = loader.project_state(list(loader.applied_migrations)).apps.get_model
batch = get_model("annotator.Batch").objects.create(name="sums", size=8)
item = get_model("annotator.Item").objects.create(batch=batch, row=7, version=1, has_answer=False)
for name, state in (("failed", "seen"), ("resumed", "voted")):
    user = get_model("mathvet.User").objects.create(username=name, pseudonym=name)
    get_model("annotator.Serving").objects.create(item=item, batch=batch, user=user, state=state)
    if name == "failed":
        get_model("mathvet.Event").objects.create(actor=user, batch_id=batch.pk, summary="Failed the qualification")
    get_model("annotator.Member").objects.create(batch=batch, user=user, judged_since=timezone.now())
with connection.cursor() as cursor:  # as Django 5.2 created it
    cursor.execute("DROP INDEX gold_items")
    cursor.execute("CREATE INDEX gold_items ON annotator_item (batch_id, position) WHERE gold")
call_command("migrate", verbosity=0)

from annotator.models import Disclosure, Item, Member

gold_plan = Item.objects.filter(batch=batch.pk, gold=True).order_by("position").explain()
assert connection.vendor != "sqlite" or "gold_items" in gold_plan, gold_plan

print(json.dumps([
    list(Disclosure.objects.values_list("user__username", "row", "version")),
    list(Member.objects.exclude(qualification_reset_at=None).values_list("user__username", flat=True)),
    Member.objects.exclude(checks_reset_at=None).count(),
]))
"""


def test_upgrade_keeps_seen_rows_and_only_resets_of_failed_qualifications(installation):
    assert installation.run_unchecked("migrate", "annotator", "0001").returncode == 0
    result = installation.run_unchecked("shell", "-v0", "--no-imports", "-c", UPGRADE_SCRIPT)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [[["failed", 7, 1]], ["failed"], 2]
