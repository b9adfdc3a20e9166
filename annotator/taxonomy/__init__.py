"""What can be wrong with an item. `sides` is the table, and everything else is derived from it."""

from annotator.taxonomy.applicability import (
    PRESENCE_COLUMNS,
    SIDE_SETTINGS,
    STANDARD_SIDES,
    build_presence_values,
    list_batch_sides,
    list_default_settings,
    list_item_sides,
    list_text_sides,
)
from annotator.taxonomy.labels import (
    COLUMNS_BY_FIELD,
    DETAILS,
    FAULTS,
    LABEL_COLUMNS,
    PRIMARY_SIDE,
    SIDE_COLUMNS,
    SIDES_BY_DETAIL,
    Labels,
    build_correct_labels,
    validate_labels,
)
from annotator.taxonomy.schema import CORRECT, ERROR, OTHER, Detail, Fault, Granularity, Scoring, Side
from annotator.taxonomy.sides import SIDES

__all__ = [
    "COLUMNS_BY_FIELD",
    "CORRECT",
    "DETAILS",
    "ERROR",
    "FAULTS",
    "LABEL_COLUMNS",
    "OTHER",
    "PRESENCE_COLUMNS",
    "PRIMARY_SIDE",
    "SIDES",
    "SIDES_BY_DETAIL",
    "SIDE_COLUMNS",
    "SIDE_SETTINGS",
    "STANDARD_SIDES",
    "Detail",
    "Fault",
    "Granularity",
    "Labels",
    "Scoring",
    "Side",
    "build_correct_labels",
    "build_presence_values",
    "list_batch_sides",
    "list_default_settings",
    "list_item_sides",
    "list_text_sides",
    "validate_labels",
]
