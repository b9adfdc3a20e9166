"""Streams the rows of a file in any of `formats.FILE_FORMATS`, compressed or not.

Values are not converted: a CSV cell is a string, and a JSON float is a `NumberLiteral`, which preserves its source
text.
"""

from annotator.importing.readers.formats import read_rows
from annotator.importing.readers.rows import NumberLiteral, ReadContext, Rejection, Row, normalize_column_name, to_text

__all__ = ["NumberLiteral", "ReadContext", "Rejection", "Row", "normalize_column_name", "read_rows", "to_text"]
