"""Sets of items that are both counted and listed.

A count and the list that it links to use the same ItemQuery: the list through `get_items`, and the count through
`BatchCounts.count`, which evaluates it on groups of items that one index scan has counted.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.db.models import Q, QuerySet

from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.taxonomy import FAULTS, Fault

if TYPE_CHECKING:
    from annotator.items.counts import ItemGroup


@dataclass(frozen=True)
class ItemQuery:
    """The items that have all of `values`, by column of ItemGroup, and one of `faults` if there are any."""

    values: Mapping[str, object]
    faults: Collection[Fault] = ()

    def to_filter(self) -> Q:
        codes_by_column: dict[str, list[str]] = {}
        for fault in self.faults:
            codes_by_column.setdefault(f"{fault.side.column}__in", []).append(fault.code)
        return Q(*self.values.items()) & Q(*codes_by_column.items(), _connector=Q.OR)

    def matches_group(self, group: ItemGroup) -> bool:
        has_fault = not self.faults or any(fault in self.faults for fault in group.labels.faults)
        return has_fault and all(getattr(group, column) == value for column, value in self.values.items())

    def get_items(self, batch: Batch) -> QuerySet[Item]:
        return batch.items.filter(self.to_filter())


FAULTY_ORIGINALS = ItemQuery({"version": 0, "status": Item.Status.SETTLED}, FAULTS.values())


def build_status_query(status: str, *, as_imported: bool = False) -> ItemQuery:
    """Select the items that have `status` and are neither fixed nor dropped, or with `as_imported`, each version 0."""
    return ItemQuery({"status": status, "version": 0} if as_imported else {"status": status, "fate": ""})


def build_basis_query(basis: str, *, as_imported: bool = False) -> ItemQuery:
    """Select the items of `build_status_query` that are settled, and whose verdict has `basis`."""
    return ItemQuery({**build_status_query(Item.Status.SETTLED, as_imported=as_imported).values, "basis": basis})


def build_fate_query(fate: str) -> ItemQuery:
    return ItemQuery({"fate": fate})


def build_fault_query(fault: Fault | None = None) -> ItemQuery:
    """Select the items that need a fix for `fault`, or for any fault if it is None."""
    return ItemQuery({"status": Item.Status.SETTLED, "fate": ""}, [fault] if fault else FAULTS.values())
