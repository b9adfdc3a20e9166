from django.db import models
from django.db.models import F
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch
from mathvet.db.frozen import VerbatimTextField
from sandbox.verifiers.repair import RepairMethod
from sandbox.verifiers.tasks.models import Bundle, Task


class RepairQuerySet(models.QuerySet["Repair"]):
    def filter_by_batch(self, batch: Batch) -> RepairQuerySet:
        """Return the repairs of `batch`, excluding those whose task has changed since they were generated."""
        return self.filter(batch=batch, base=F("task__current"))


class Repair(models.Model):
    """The result of the bulk repair for one task. Accepting it replaces it with a Fix.

    It is a separate model so that thousands of offers do not crowd out users' proposals in the review queue.
    """

    class State(models.TextChoices):
        UNAUDITED = "unaudited", _("Not audited")
        OFFERED = "offered", _("Offered")
        LEFT = "left", _("Left")

    task = models.OneToOneField(Task, models.CASCADE, related_name="repair")
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="repairs", db_index=False)
    row = models.PositiveIntegerField()
    equivalent = models.BooleanField()
    method = models.CharField(max_length=20, default=RepairMethod.REPLACED.value)
    state = models.CharField(max_length=10, choices=State)
    reason = VerbatimTextField(default="")  # why the task was skipped (state LEFT)
    base = models.ForeignKey(Bundle, models.PROTECT, related_name="+")
    bundle = models.ForeignKey(Bundle, models.PROTECT, null=True, related_name="+")

    objects = RepairQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["batch", "state", "row"], name="repairs_by_state")]

    def mark_skipped(self, reason: str) -> None:
        self.state, self.reason = self.State.LEFT, reason
