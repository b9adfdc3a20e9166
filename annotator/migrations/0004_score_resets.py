"""Reset the score of the qualification separately from that of the hidden checks."""

from typing import Any

from django.db import migrations, models


def copy_qualification_resets(apps: Any, schema_editor: Any) -> None:
    """Keep a reset only for a member who had failed the qualification before it. Any other reset was a plain Resume."""
    database = schema_editor.connection.alias
    failures = apps.get_model("mathvet", "Event").objects.filter(
        summary="Failed the qualification",
        actor_id=models.OuterRef("user_id"),
        batch_id=models.OuterRef("batch_id"),
        at__lte=models.OuterRef("checks_reset_at"),
    )
    members = apps.get_model("annotator", "Member").objects.using(database)
    members.filter(models.Exists(failures)).update(qualification_reset_at=models.F("checks_reset_at"))


class Migration(migrations.Migration):
    dependencies = [("annotator", "0003_item_flag")]

    operations = [
        migrations.RenameField("member", "judged_since", "checks_reset_at"),
        migrations.AddField("member", "qualification_reset_at", models.DateTimeField(null=True)),
        migrations.RunPython(copy_qualification_resets, migrations.RunPython.noop),
    ]
