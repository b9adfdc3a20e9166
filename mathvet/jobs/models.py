from datetime import timedelta

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from mathvet.accounts.models import User
from mathvet.db.frozen import VerbatimJSONField, VerbatimTextField


class Queue(models.TextChoices):
    """Each job type has its own queue, so that a long audit does not block other work."""

    FILES = "files"
    SANDBOX = "sandbox"
    PROBES = "probes"  # short, interactive sandbox runs
    MODELS = "models"


class Job(models.Model):
    """The source of truth for a job. A broker message carries only the id, and may be lost or duplicated."""

    class State(models.TextChoices):
        QUEUED = "queued", _("Waiting")
        RUNNING = "running", _("Running")
        DONE = "done", _("Done")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Cancelled")

    ACTIVE = (State.QUEUED, State.RUNNING)

    kind = models.CharField(max_length=200)  # the `name` of a JobKind
    # The resource that the job holds exclusively while it is active, or null if it needs none.
    subject = VerbatimTextField(null=True)
    arguments = VerbatimJSONField(default=dict)
    title = models.CharField(max_length=120)
    queue = models.CharField(max_length=10, choices=Queue)
    language = models.CharField(max_length=10)
    batch_id = models.BigIntegerField(null=True, db_index=True)
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    # A fencing token: every worker write filters on it, so a worker that timed out cannot update the row.
    attempt = models.PositiveIntegerField(default=0)
    alive_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    seconds_left = models.PositiveIntegerField(null=True)
    status_message = VerbatimTextField(default="")  # why a running job is not advancing
    result = VerbatimJSONField(null=True)  # partial unless the state is DONE
    error = VerbatimTextField(default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["subject"],
                condition=models.Q(state__in=["queued", "running"]),
                name="one_active_job_per_subject",
            )
        ]

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def is_result_pending(self) -> bool:
        """Whether `result` may still change: a job saves its last partial result shortly after it is cancelled."""
        is_recent = self.finished_at is not None and timezone.now() - self.finished_at < timedelta(seconds=5)
        return self.is_active or (self.state == self.State.CANCELLED and is_recent)
