"""An open file as a format's reader receives it: decompressed, and available as bytes or as text."""

import codecs
import contextlib
import io
import tempfile
from collections.abc import Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

from annotator.importing.readers.decompression import COMPRESSIONS, Compression, DecompressedStream
from annotator.importing.readers.encodings import detect_encoding
from annotator.importing.readers.limits import check_unpacked_size
from annotator.importing.readers.rows import ReadContext
from mathvet.errors import UserError
from mathvet.translation import gettext as _

HEAD_SIZE = 256 * 1024


class InputFile:
    """`expected_keys` are the normalized column names that the caller looks for. `head_bytes` is the start of the
    decompressed content, `suffix` the file name's suffix without that of a compression, and `size` the size on disk.
    """

    def __init__(self, path: Path, file: IO[bytes], expected_keys: set[str], read_context: ReadContext) -> None:
        self.expected_keys, self.read_context = expected_keys, read_context
        self.size, self._path, self._file = path.stat().st_size, path, file
        self.head_bytes = file.read(HEAD_SIZE)
        file.seek(0)
        self._compression: Compression | None = None
        self._decompressed: DecompressedStream | None = None
        for compression in COMPRESSIONS:
            if self.head_bytes.startswith(compression.signatures):
                self._compression = compression
                self._decompressed = DecompressedStream(file, self.size, compression)
                self.head_bytes = self._decompressed.block[:HEAD_SIZE]
                path = Path(path.stem) if path.suffix.lower() in compression.suffixes else path
                break
        self.suffix = path.suffix.lower()

    @cached_property
    def head(self) -> str:
        """The text of `head_bytes`, without a byte order mark."""
        decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        return decoder.decode(self.head_bytes).removeprefix("\ufeff")

    @cached_property
    def encoding(self) -> str:
        name = self.read_context.encoding or self._detect_encoding()
        try:
            "a".encode(name)
        except LookupError, ValueError:
            raise UserError(_("There is no encoding called %(name)s.") % {"name": name}) from None
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name

    def open_text(self, newline: str | None = None) -> IO[str]:
        """Return the content as text. Undecodable bytes become lone surrogates, so that only their row is rejected."""
        stream = io.BufferedReader(self._decompressed) if self._decompressed else self._file
        self._text = io.TextIOWrapper(stream, self.encoding, errors="surrogateescape", newline=newline)
        return self._text  # the attribute keeps the wrapper alive: collecting it would close the file

    @contextlib.contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Provide the content for random access. Compressed content is copied to a temporary file."""
        if self._decompressed is None:
            yield self._file
            return
        with tempfile.TemporaryFile() as copy:
            while block := self._decompressed.read(1 << 20):
                copy.write(block)
                check_unpacked_size(copy.tell())
            copy.seek(0)
            yield copy

    def track_progress[T](self, rows: Iterator[T]) -> Iterator[T]:
        """Yield `rows`, which are parsed from `open_text`, and update `read_context.fraction_read`."""
        for index, row in enumerate(rows):
            if not index % 256:
                self.read_context.fraction_read = (
                    self._decompressed.fraction_read if self._decompressed else self._file.tell() / (self.size or 1)
                )
            yield row

    def _detect_encoding(self) -> str:
        with contextlib.closing(self._iter_blocks()) as blocks:
            name = detect_encoding(self.head_bytes, blocks)
        if not name.lower().startswith("utf"):
            self.read_context.add_note(_("The file is not Unicode, and was read as %(encoding)s.") % {"encoding": name})
        return name

    def _iter_blocks(self) -> Generator[bytes]:
        """Yield the decompressed content, without moving the position of `open_text`."""
        with self._path.open("rb") as file:
            stream = DecompressedStream(file, self.size, self._compression) if self._compression else file
            while block := stream.read(HEAD_SIZE):
                yield block
