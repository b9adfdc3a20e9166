import json

import pytest


def iter_strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from iter_strings(child)


def load_rows(path):
    if path.suffix == ".parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_table(path).to_pylist()
    text = path.read_text(encoding="utf-8")
    return json.loads(text) if text.startswith("[") else [json.loads(line) for line in text.split("\n") if line]


@pytest.fixture
def corpus(reference_directory):
    """Every distinct string in the reference data sets."""
    files = [*reference_directory.glob("data/mathdebugger/*"), *reference_directory.glob("data/samples/*.*")]
    return sorted({text for path in files for text in iter_strings(load_rows(path))})
