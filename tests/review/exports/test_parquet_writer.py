import pyarrow.parquet
import pytest

from mathvet.db.chunks import StreamedBinary
from review.exports.formats.parquet import ParquetFileWriter

pytestmark = pytest.mark.no_database


def test_streamed_values_are_written_between_other_records(tmp_path):
    large_value = bytes(range(256)) * 20_000
    records = [
        {"findings": ["a", "b"], "current": current, "original": original}
        for current, original in [(b"a", None), (large_value, large_value[1:]), (b"b", b"c"), (b"d", large_value)]
    ]
    with ParquetFileWriter(tmp_path / "t.parquet", {"findings": [str], "current": bytes, "original": bytes}) as file:
        for record in records:
            streamed_values = {
                name: StreamedBinary(len(value), iter([value[:1000], value[1000:]]))
                for name, value in record.items()
                if len(value or "") > 1000
            }
            file.write_records([record | streamed_values])
    assert pyarrow.parquet.read_table(tmp_path / "t.parquet").to_pylist() == records
