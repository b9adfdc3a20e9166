"""A mock OpenAI-compatible server on loopback, with responses that the test configures."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def build_completion(text, finish_reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}, {}


def build_error_response(status, message="No.", **headers):
    return status, {"error": {"message": message}}, headers


class ModelServer:
    """Return the entries of `queued_responses` in order, then `answer(prompt)` for each further request.

    A response is a (status, body, headers) tuple.
    """

    KEY = "sk-test-0123456789"

    def __init__(self):
        self.queued_responses, self.requests, self.concurrency, self.max_concurrency = [], [], 0, 0
        self.answer = lambda prompt: build_completion("Verdict: correct")
        self._lock, self._closed = threading.Lock(), threading.Event()

    @property
    def prompts(self):
        return [request["messages"][0]["content"] for request in self.requests]

    def __enter__(self):
        model_server = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, body, headers = model_server._handle_request(
                    request | {"key": self.headers["Authorization"], "headers": str(self.headers)}
                )
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                with contextlib.suppress(OSError):
                    self.send_response(status)
                    for name, value in (
                        {"Content-Type": "application/json", "Content-Length": len(data)} | headers
                    ).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def hang_until_closed(self, prompt):
        """A value for `answer` that sends no response while the test runs."""
        self._closed.wait(120)
        return build_error_response(500)

    def _handle_request(self, request):
        with self._lock:
            self.requests.append(request | {"at": time.monotonic()})
            self.concurrency += 1
            self.max_concurrency = max(self.max_concurrency, self.concurrency)
            response = self.queued_responses.pop(0) if self.queued_responses else self.answer
        try:
            return response(request["messages"][0]["content"]) if callable(response) else response
        finally:
            with self._lock:
                self.concurrency -= 1
