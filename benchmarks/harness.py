"""Shared benchmark infrastructure: a server process, HTTP clients, command subprocesses and result tables."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from http.client import HTTPConnection
from pathlib import Path
from socket import create_server
from typing import Any, NamedTuple

import requests
from django.conf import settings
from django.test import Client

from mathvet.accounts.actions import add_user, create_token
from mathvet.accounts.models import User

MATHVET_COMMAND = [sys.executable, "-m", "mathvet"]
_CSRF_TOKEN = "benchmark" * 3 + "token"


class ResultTable:
    def __init__(self) -> None:
        self._rows: dict[str, dict[str, str]] = defaultdict(dict)

    def add_result(self, label: str, size: int, measurement: str) -> None:
        self._rows[label][f"{size:,}"] = measurement

    def print_results(self) -> None:
        sizes = list(dict.fromkeys(size for row in self._rows.values() for size in row))
        print(f"| | {' | '.join(sizes)} |\n|{'---|' * (len(sizes) + 1)}")
        for label, row in self._rows.items():
            print(f"| {label} | {' | '.join(row.get(size, '') for size in sizes)} |", flush=True)


def measure_milliseconds(action: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    action()
    return (time.perf_counter() - start_time) * 1000


def format_latency(durations: Sequence[float]) -> str:
    return f"{statistics.median(durations):.1f} ms (p95 {statistics.quantiles(durations, n=20)[-1]:.1f})"


class CommandResult(NamedTuple):
    seconds: float
    peak_mebibytes: float
    report: Any

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mebibytes:.0f} MiB"


def run_command(*arguments: object, **environment: str) -> CommandResult:
    """Run `mathvet` with `arguments` in a subprocess. The time includes Python's startup; the
    memory is the peak RSS.
    """
    with tempfile.TemporaryFile() as stdout_file, tempfile.TemporaryFile() as stderr_file:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [*MATHVET_COMMAND, *map(str, arguments), "--json"],
            stdout=stdout_file,
            stderr=stderr_file,
            env=os.environ | environment,
        )
        # Poll VmHWM: the kernel's peak RSS at exit starts from the size of this parent process.
        peak_kibibytes = 0
        while process.poll() is None:
            if match := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak_kibibytes = int(match[1])
            time.sleep(0.01)
        seconds = time.perf_counter() - start_time
        stdout_file.seek(0), stderr_file.seek(0)
        if process.returncode:
            raise RuntimeError(stderr_file.read()[-2000:].decode())
        return CommandResult(seconds, peak_kibibytes / 1024, json.load(stdout_file))


def write_rows(source: Path, row_count: int) -> Path:
    """Write `row_count` rows by cycling through `source`, each prefixed with its index, as in the input given to the
    compared tools. Return the file's path.
    """
    rows, path = json.loads(source.read_bytes()), settings.MATHVET_HOME / f"rows-{row_count}.json"
    with path.open("w") as file:
        for index in range(row_count):
            row = rows[index % len(rows)]
            file.write("," if index else "[")
            file.write(json.dumps({"question": f"[#{index}] {row['question']}", "answer": row["answer"]}))
        file.write("]")
    return path


@contextlib.contextmanager
def run_server() -> Iterator[int]:
    """Run `mathvet serve` in a subprocess and yield its port."""
    with create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with subprocess.Popen([*MATHVET_COMMAND, "serve", "--port", str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
                    connection.request("GET", "/healthz")
                    connection.getresponse().read()
                    break
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


class BenchmarkClient:
    """One user on one persistent connection. Page requests use the session cookie, and API requests use the token."""

    def __init__(self, port: int, name: str, role: str = "annotator") -> None:
        self.user = User.objects.filter(username=name).first() or add_user(name, role)
        client = Client()
        client.force_login(self.user, "django.contrib.auth.backends.ModelBackend")
        self.session = client.cookies[settings.SESSION_COOKIE_NAME].value
        self.token, self.port = create_token(self.user, "benchmark"), port
        self._connection = HTTPConnection("127.0.0.1", port, timeout=300)

    def send_request(self, method: str, path: str, body: Any = None, **headers: str) -> tuple[int, bytes]:
        if path.startswith("/api/v1/") and not path.endswith("docs/"):
            headers |= {"Authorization": f"Token {self.token}", "Content-Type": "application/json"}
            body = body and json.dumps(body).encode()
        else:
            cookies = f"{settings.SESSION_COOKIE_NAME}={self.session}; {settings.CSRF_COOKIE_NAME}={_CSRF_TOKEN}"
            headers |= {
                "Cookie": cookies,
                "X-CSRFToken": _CSRF_TOKEN,
                "Content-Type": "application/x-www-form-urlencoded",
            }
        self._connection.request(method, path, body, headers)
        response = self._connection.getresponse()
        return response.status, response.read()

    def call_api(self, method: str, path: str, body: Any = None) -> Any:
        status, response_body = self.send_request(method, f"/api/v1/{path}", body)
        if status >= 400:
            raise RuntimeError(f"{method} {path}: {status} {response_body[:300]!r}")
        return json.loads(response_body) if response_body else None

    def upload_file(self, path: str, file: Any, fields: dict[str, str] | None = None) -> Any:
        url, headers = f"http://127.0.0.1:{self.port}/api/v1/{path}", {"Authorization": f"Token {self.token}"}
        response = requests.post(url, fields, files={"file": file}, headers=headers)
        if not response.ok:
            raise RuntimeError(f"POST {path}: {response.status_code} {response.text[:300]}")
        return response.json()

    def wait_for_result(self, job: dict[str, Any]) -> Any:
        """Poll `job` until it ends and return its result. The polling interval grows, so that polling does not slow the
        job.
        """
        start_time = time.monotonic()
        while job["state"] in ("queued", "running"):
            time.sleep(0.01 + (time.monotonic() - start_time) / 20)
            job = self.call_api("GET", f"jobs/{job['id']}/")
        if job["state"] != "done":
            raise RuntimeError(f"{job['title']}: {job['error']}")
        return job["result"]

    def send_htmx_request(self, method: str, path: str, form: bytes = b"") -> bytes:
        status, response_body = self.send_request(method, path, form, **{"HX-Request": "true"})
        if status >= 400:
            raise RuntimeError(f"{method} {path}: {status} {response_body[:300]!r}")
        return response_body
