"""WSGI middleware that makes every server read a request alike, and apply the same size limits."""

import contextlib
import json
import tempfile
from collections.abc import Iterable
from typing import IO
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

MAX_BODY_BYTES = 8 * 2**30
MAX_REQUEST_LINE_BYTES = 8190  # the highest limit that gunicorn supports
_BUFFER_BYTES = 2**20


def limit_requests(application: WSGIApplication) -> WSGIApplication:
    """Wrap `application`. Django reads CONTENT_LENGTH bytes, so it would see a chunked body from gunicorn as empty."""

    def middleware(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if len(environ.get("PATH_INFO", "")) + len(environ.get("QUERY_STRING", "")) > MAX_REQUEST_LINE_BYTES:
            return _refuse(start_response, "414 URI Too Long", f"A URL can have up to {MAX_REQUEST_LINE_BYTES} bytes.")
        with contextlib.ExitStack() as stack:
            if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower() and not environ.get("CONTENT_LENGTH"):
                body = stack.enter_context(tempfile.SpooledTemporaryFile(_BUFFER_BYTES))
                environ["CONTENT_LENGTH"] = str(_spool_body(environ["wsgi.input"], body))
                environ["wsgi.input"] = body
            if int(environ.get("CONTENT_LENGTH") or 0) > MAX_BODY_BYTES:
                message = f"A request can have up to {MAX_BODY_BYTES >> 30} GiB."
                return _refuse(start_response, "413 Content Too Large", message)
            return application(environ, start_response)

    return middleware


def _spool_body(stream: IO[bytes], body: IO[bytes]) -> int:
    """Copy `stream` to `body`, stopping once it exceeds MAX_BODY_BYTES. Rewind `body`, and return its size."""
    size = 0
    while size <= MAX_BODY_BYTES and (data := stream.read(_BUFFER_BYTES)):
        size += body.write(data)
    body.seek(0)
    return size


def _refuse(start_response: StartResponse, status: str, message: str) -> list[bytes]:
    start_response(status, [("Content-Type", "application/json")])
    return [json.dumps({"detail": message}).encode()]
