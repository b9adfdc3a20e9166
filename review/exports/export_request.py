"""The parameters of an export."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from annotator.batches.models import Batch

# The keys are the Hugging Face Hub's licence identifiers.
LICENCES = {
    "unknown": _("Not stated"),
    "apache-2.0": "Apache 2.0",
    "mit": "MIT",
    "cc0-1.0": "CC0 1.0",
    "cc-by-4.0": "CC BY 4.0",
    "cc-by-sa-4.0": "CC BY-SA 4.0",
    "cc-by-nc-4.0": "CC BY-NC 4.0",
    "cc-by-nc-sa-4.0": "CC BY-NC-SA 4.0",
    "odc-by": "ODC-By 1.0",
    "cdla-permissive-2.0": "CDLA Permissive 2.0",
    "other": _("Other"),
}
NO_LICENCE = "unknown"

Selection = dict[str, list[int]]  # batch id (a string, as JSON keys are) -> sorted row numbers


@dataclass(frozen=True)
class ExportRequest:
    batches: Sequence[Batch]
    format: str
    licence: str = NO_LICENCE
    selection: Selection | None = None


def get_selected_rows(batch: Batch, selection: Selection | None) -> Sequence[int]:
    return range(batch.size) if selection is None else selection[str(batch.pk)]


def iter_row_chunks(batch: Batch, selection: Selection | None, chunk_size: int) -> Iterator[Q]:
    """Yield filters on `row` that cover the selected rows of `batch` in order, `chunk_size` rows at a time."""
    for chunk in batched(get_selected_rows(batch, selection), chunk_size):
        yield Q(row__range=(chunk[0], chunk[-1])) if selection is None else Q(row__in=chunk)
