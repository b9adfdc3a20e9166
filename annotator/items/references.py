from django.db.models import QuerySet

from annotator.batches.models import Batch
from annotator.items.models import Item


def get_items_with_reference(batch: Batch) -> QuerySet[Item]:
    """Return the current, undropped item versions of `batch` whose reference answer is not blank."""
    return batch.items.filter(fate="", content__reference_answer__regex=r"\S")
