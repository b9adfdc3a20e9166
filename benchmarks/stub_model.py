"""A stub model server on loopback that responds immediately, so that only MathVet's own time is measured."""

import contextlib
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_COMPLETION_TEXT = "<problem>Add 1 and 1.</problem>\n<solution>That makes 2.</solution>\nVerdict: correct"
_RESPONSE_BODY = json.dumps({"choices": [{"message": {"content": _COMPLETION_TEXT}, "finish_reason": "stop"}]}).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(_RESPONSE_BODY)

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def run_stub_model() -> Iterator[str]:
    """Run the stub server in a thread and yield its base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
