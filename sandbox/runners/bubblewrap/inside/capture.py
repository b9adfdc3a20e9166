"""Limits on the output and files captured from a step. The Docker runner uses the same limits."""

OUTPUT_EDGE_BYTES = 128 * 1024  # retained from each end of the output
MAX_FILE_BYTES = 64 * 1024
MAX_FILE_COUNT = 32


class OutputBuffer:
    """Retains the head and tail of a stream: pytest prints its header first and its summary last."""

    def __init__(self) -> None:
        self.size = 0
        self._buffer = bytearray()

    def append_chunk(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._buffer += chunk
        del self._buffer[OUTPUT_EDGE_BYTES:-OUTPUT_EDGE_BYTES]

    def to_bytes(self) -> bytes:
        if self.size == len(self._buffer):
            return bytes(self._buffer)
        # Truncate at line breaks, so that no partial word parses as a test outcome. The marker has no word either.
        head, tail = bytes(self._buffer[:OUTPUT_EDGE_BYTES]), bytes(self._buffer[OUTPUT_EDGE_BYTES:])
        return (head.rpartition(b"\n")[0] or head) + "\n[…]\n".encode() + (tail.partition(b"\n")[2] or tail)
