"""Which sides a batch asks for, and on which of them an item is judged."""

from collections.abc import Iterable, Sequence

from annotator.taxonomy.labels import Labels
from annotator.taxonomy.schema import Side
from annotator.taxonomy.sides import SIDES

STANDARD_SIDES = [side for side in SIDES.values() if side.setting is None]  # every batch asks for these
SIDE_SETTINGS = {side.setting.name: side.setting for side in SIDES.values() if side.setting}
PRESENCE_COLUMNS = {side.presence_column: side for side in SIDES.values() if side.presence_column}


def list_batch_sides(batch: object) -> list[Side]:
    """Return the sides that `batch` asks for. It needs the attributes SIDE_SETTINGS."""
    return [side for side in SIDES.values() if side.setting is None or getattr(batch, side.setting.name)]


def list_item_sides(batch: object, item: object) -> list[Side]:
    """Return the sides of `batch` whose text `item` has. `item` needs the attributes PRESENCE_COLUMNS."""
    return [side for side in list_batch_sides(batch) if not side.presence_column or getattr(item, side.presence_column)]


def list_text_sides(texts: object, sides: Iterable[Side] = SIDES.values()) -> list[Side]:
    """Return those of `sides` whose text is present in `texts`, which has the text fields of Content as attributes."""
    return [side for side in sides if not side.presence_column or _has_text(texts, side)]


def build_presence_values(texts: object) -> dict[str, bool]:
    """Return the values of PRESENCE_COLUMNS for an item with `texts`."""
    return {column: _has_text(texts, side) for column, side in PRESENCE_COLUMNS.items()}


def list_default_settings(items: Sequence[object], judgements: Sequence[Labels]) -> list[str]:
    """Return the SIDE_SETTINGS to turn on for a new batch that starts with `items` and the imported `judgements`."""
    return [
        side.setting.name
        for side in SIDES.values()
        if side.setting
        and (
            any(labels.get_code(side) for labels in judgements)
            or (
                any(_has_text(item, side) for item in items)
                and not any(getattr(item, field) for item in items for field in side.setting.default_unless)
            )
        )
    ]


def _has_text(texts: object, side: Side) -> bool:
    text = getattr(texts, side.text_field)
    return bool(text) and not text.isspace()
