"""Find the admin who made each link in the history, and revoke the links that a later change should have revoked."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import migrations, models


def attribute_links(apps: Any, schema_editor: Any) -> None:
    events = list(apps.get_model("mathvet", "Event").objects.filter(topic="people").select_related("actor"))
    creations = [event for event in events if event.summary in ("Made an invitation", "Made a password link")]
    for link in list(apps.get_model("mathvet", "Invitation").objects.select_related("user")):
        created_at = link.expires_at - timedelta(days=7)
        creation = min(creations, key=lambda event: abs(event.at - created_at), default=None)
        link.created_by = creation and creation.actor
        later_changes = [
            event.details for event in events if event.summary == "Changed a person" and event.at > created_at
        ]
        inactive_names = {change["name"] for change in later_changes if not change["active"]}
        former_admin_names = inactive_names | {change["name"] for change in later_changes if change["role"] != "admin"}
        if (link.user and link.user.username in inactive_names) or (
            link.created_by and link.created_by.username in former_admin_names
        ):
            link.delete()
        else:
            link.save(update_fields=["created_by"])
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.connection.check_constraints()  # pending trigger events would block CREATE INDEX


class Migration(migrations.Migration):
    dependencies = [("mathvet", "0002_job_kinds")]

    operations = [
        migrations.AddField(
            "invitation",
            "created_by",
            models.ForeignKey(null=True, on_delete=models.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL),
        ),
        migrations.RunPython(attribute_links),
    ]
