from django.db import models

from annotator.batches.models import Batch
from annotator.items.models import Item
from review.fixes.models import Fix


class Suggestion(models.Model):
    """A model's reply to a request for a fix. `fix` is null if the reply contained nothing that could be proposed."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="suggestions")
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="suggestions")
    model_name = models.CharField(max_length=200)
    error_type = models.CharField(max_length=40)
    # Whether the prompt included the error type; null outside a trial. Never shown for an individual fix.
    told = models.BooleanField(null=True)
    fix = models.OneToOneField(Fix, models.CASCADE, null=True, related_name="+")
