from pathlib import Path

import msgspec

from review.exports.reader import ExportReader
from review.exports.tables import build_item_record

# JSON allows these characters in a string, but readers that split on all Unicode line breaks would split the row there.
_LINE_BREAK_ESCAPES = {character.encode(): f"\\u{ord(character):04x}".encode() for character in "\x85\u2028\u2029"}


def write_output(reader: ExportReader, path: Path) -> None:
    encoder = msgspec.json.Encoder()
    with path.open("wb") as file:
        for rows in reader.iter_chunks():
            # msgspec.Raw preserves the original text of the numbers in the source row.
            lines = encoder.encode_lines(build_item_record(row) | {"source": msgspec.Raw(row.source)} for row in rows)
            for character, escaped in _LINE_BREAK_ESCAPES.items():
                lines = lines.replace(character, escaped)
            file.write(lines)
