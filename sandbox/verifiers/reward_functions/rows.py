"""Builds the rows that a reward function is called on."""

import json
from collections.abc import Sequence
from typing import Any

from annotator.batches.models import Batch
from annotator.items.models import Content, Item
from sandbox.verifiers.reward_functions.scoring import Row


def load_rows(batch: Batch, item_ids: Sequence[int]) -> dict[int, Row]:
    """Return the row of each of `item_ids`, by item id."""
    texts = list(Content.objects.filter(pk__in=item_ids).values_list("pk", "item__row", "question", "reference_answer"))
    originals = Item.objects.filter(batch=batch, version=0, row__in=[text[1] for text in texts])
    sources = {
        row: source for row, *source in originals.values_list("row", "content__source", "content__reference_answer")
    }
    return {pk: build_row(question, reference or "", *sources[row]) for pk, row, question, reference in texts}


def build_row(question: str, reference: str, source_json: str, imported_reference: str | None) -> Row:
    """Return a row with the columns of `source_json`, in which `reference` replaces `imported_reference`."""
    try:
        columns = json.loads(source_json)
    except ValueError:  # an integer with more digits than Python converts
        columns = json.loads(source_json, parse_int=str)
    if reference != imported_reference:
        columns = _replace_value(columns, imported_reference, reference)
    return Row(question, reference, columns if isinstance(columns, dict) else {})


def _replace_value(value: Any, old_text: str | None, new_text: str) -> Any:
    if isinstance(value, dict):
        return {key: _replace_value(child, old_text, new_text) for key, child in value.items()}
    return new_text if str(value) == old_text else value
