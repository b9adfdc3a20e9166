import json

import pytest

from annotator.importing.readers import read_rows


@pytest.fixture
def write_jsonl(tmp_path):
    """Return a function that writes `rows` to a JSON Lines file and returns its path. String rows
    are written verbatim.
    """

    def write_rows(*rows, name="rows.jsonl"):
        lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return tmp_path / name

    return write_rows


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    """Return a function that writes the text or bytes `content` to a file and returns its rows and rejections."""
    directory = tmp_path_factory.mktemp("tables")

    def write_and_read(content, name="rows", reading=None):
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_rows(directory / name, ["question", "answer", "solution", "reasoning"], reading))

    return write_and_read
