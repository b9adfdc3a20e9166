from django.db import models

from annotator.batches.models import Batch
from mathvet.db.frozen import EncryptedTextField, VerbatimJSONField
from mathvet.jobs.models import Job
from review.exports.formats import FORMATS


class Export(models.Model):
    """An export that is stored for download. It is deleted with any of its batches."""

    batches = models.ManyToManyField(Batch, related_name="exports")
    batch_names = VerbatimJSONField()
    format = models.CharField(max_length=20)
    licence = models.CharField(max_length=20)
    selection = VerbatimJSONField(null=True)  # the selected rows of each batch; null for whole batches
    job = models.ForeignKey(Job, models.PROTECT, null=True, related_name="+")
    push = models.ForeignKey(Job, models.PROTECT, null=True, related_name="+")  # the latest push job
    hub_token = EncryptedTextField(default="")  # passes a token to the worker; erased when the push ends

    # path in default_storage; set only when the file is complete
    file = models.CharField(max_length=100, default="")
    size = models.BigIntegerField(default=0)
    summary = VerbatimJSONField(null=True)
    batch_sizes = models.JSONField(default=dict)  # Batch.size by batch id, when the file was written
    idempotency_key = models.CharField(max_length=64, null=True)  # of the request that started the export

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["idempotency_key"],
                condition=models.Q(idempotency_key__isnull=False),
                name="one_export_per_idempotency_key",
            )
        ]

    def __str__(self) -> str:
        return f"export {self.pk}"

    @property
    def format_title(self) -> str:
        return FORMATS[self.format].title
