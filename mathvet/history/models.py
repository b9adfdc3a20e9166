"""The audit log. An action writes its event in the same transaction as its change, so the two are consistent."""

from typing import TYPE_CHECKING, Any

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from mathvet.db.frozen import VerbatimJSONField

if TYPE_CHECKING:
    from mathvet.accounts.models import User


class Topic(models.TextChoices):
    VOTE = "vote", _("Votes")
    DECISION = "decision", _("Decisions")
    FIX = "fix", _("Fixes")
    SETTINGS = "settings", _("Settings")
    IMPORT = "import", _("Imports")
    EXPORT = "export", _("Exports")
    SANDBOX = "sandbox", _("Sandbox")
    MODEL = "model", _("Models")
    PEOPLE = "people", _("People")


class Event(models.Model):
    at = models.DateTimeField(default=timezone.now)
    actor = models.ForeignKey("mathvet.User", models.PROTECT, null=True, related_name="+", db_index=False)
    topic = models.CharField(max_length=10, choices=Topic)
    # Stored in English and translated on display, into each user's language.
    summary = models.CharField(max_length=120)
    # Not foreign keys: the event must survive the deletion of its batch or item.
    batch_id = models.BigIntegerField(null=True)
    item_id = models.BigIntegerField(null=True)
    details = VerbatimJSONField(default=dict)

    class Meta:
        indexes = [
            models.Index(fields=[column, "id"], name=f"event_by_{column}")
            for column in ("actor", "topic", "batch_id", "item_id")
        ]


def record_event(
    actor: User | None, topic: Topic, summary: str, *, batch: Any = None, item: Any = None, **details: Any
) -> None:
    """Create an Event. Mark `summary` with gettext_noop. `actor` is None for the command line or MathVet itself.

    `details` are the new values, and `details["previous"]` maps their keys to the old values. The history page displays
    the keys that are in `review.items.history.details.DETAIL_TYPES`.
    """
    Event.objects.create(
        actor=actor,
        topic=topic,
        summary=summary,
        batch_id=item.batch_id if item else batch and batch.pk,
        item_id=item and item.pk,
        details=details,
    )
