"""Decompresses a file as a stream, within the expansion limit."""

import io
import zlib
from collections.abc import Callable
from compression import bz2, gzip, lzma, zstd
from typing import IO, Any, NamedTuple

from annotator.importing.readers.limits import MIN_PROJECTION_SIZE, check_expansion


class Compression(NamedTuple):
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...]
    open_stream: Callable[[Any], Any]


COMPRESSIONS = (
    Compression((".gz", ".gzip"), (b"\x1f\x8b",), gzip.open),
    Compression((".bz2",), tuple(b"BZh%d" % level for level in range(1, 10)), bz2.open),
    Compression((".xz",), (b"\xfd7zXZ\0",), lzma.open),
    Compression((".zst", ".zstd"), (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), zstd.open),  # pzstd writes the second
)
DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)


class DecompressedStream(io.RawIOBase):
    """Decompresses one large block ahead, so that an excessive ratio is refused before any of the block is parsed."""

    def __init__(self, file: IO[bytes], file_size: int, compression: Compression) -> None:
        self._file, self._file_size = file, file_size
        self._stream = compression.open_stream(_ShortReader(file))
        self._unpacked_size = 0
        self._read_block()

    @property
    def fraction_read(self) -> float:
        position = self._unpacked_size - len(self.block) + self._block_stream.tell()
        return self._file.tell() / self._file_size * position / (self._unpacked_size or 1)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._block_stream.tell() == len(self.block):
            self._read_block()
        return self._block_stream.readinto(buffer)

    def _read_block(self) -> None:
        self.block: bytes = self._stream.read(MIN_PROJECTION_SIZE)
        self._block_stream = io.BytesIO(self.block)
        self._unpacked_size += len(self.block)
        check_expansion(self._unpacked_size, self._file_size, self._file.tell() / self._file_size)


class _ShortReader(io.RawIOBase):
    """Limits a decompressor's read-ahead, so that the position of `file` is the number of bytes that it consumed."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        return self._file.read(min(size, 4096))
