"""Facets: the short values of a source row, such as its generator or level, by which a batch's rates can be grouped."""

from collections.abc import Collection
from typing import Any

from annotator.importing.readers import to_text

MAX_FACETS = 24
MAX_FACET_LENGTH = 80


def extract_facets(source: dict[str, Any], excluded_columns: Collection[str] = ()) -> dict[str, str]:
    """Return the facets of `source`. Facets are shown where labels are hidden, so `excluded_columns` must include the
    label columns.
    """
    facets: dict[str, str] = {}
    for key, value in source.items():
        if key in excluded_columns:
            continue
        if type(value) is not dict:
            _add_facet(facets, key, value)
            continue
        for nested_key, nested_value in value.items():
            if (name := f"{key}.{nested_key}") not in excluded_columns:
                _add_facet(facets, name, nested_value)
    return facets


def _add_facet(facets: dict[str, str], name: str, value: Any) -> None:
    if len(facets) == MAX_FACETS:
        return
    text = value if type(value) is str else "" if isinstance(value, (dict, list)) else to_text(value)
    if 0 < len(text) <= MAX_FACET_LENGTH >= len(name) and "\0" not in name + text:
        facets[name] = text
