"""Run complete installations and their services as subprocesses that tests can kill and restart."""

import contextlib
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
import requests

from tests.live_server import MANAGE_COMMAND, find_free_port, wait_until

EXCLUDED_ENVIRONMENT_VARIABLES = ("DATABASE_URL", "DJANGO_ALLOW_ASYNC_UNSAFE")


def is_listening(port):
    with socket.socket() as client_socket:
        return client_socket.connect_ex(("127.0.0.1", port)) == 0


class PostgresServer:
    def __enter__(self):
        initdb_path = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not initdb_path:
            pytest.skip("PostgreSQL is not installed")
        self._bin_directory, self._directory, self.port = Path(initdb_path).parent, tempfile.mkdtemp(), find_free_port()
        self._user = "postgres" if os.getuid() == 0 else None
        if self._user:
            shutil.chown(self._directory, self._user)
        self._run_program("initdb", "--auth", "trust", "--encoding", "UTF8", "--username", "postgres", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._directory)

    def start(self):
        options = f"-p {self.port} -k {self._directory} -c listen_addresses=127.0.0.1"
        self._run_program("pg_ctl", "-w", "-l", f"{self._directory}/log", "-o", options, "start")

    def stop(self):
        self._run_program("pg_ctl", "-m", "immediate", "stop")

    def create_database(self):
        server_url, name = f"postgres://postgres@127.0.0.1:{self.port}", f"site_{secrets.token_hex(4)}"
        with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server_url}/{name}"

    def _run_program(self, program, *arguments):
        command = [self._bin_directory / program, "-D", self._directory, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)


class RedisServer:
    def __init__(self, directory):
        self._directory, self.port = directory, find_free_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def __enter__(self):
        if not shutil.which("redis-server"):
            pytest.skip("Redis is not installed")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(command, cwd=self._directory, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        self._process.kill()
        self._process.wait()

    @contextlib.contextmanager
    def suspend_process(self):
        """Within the block, Redis accepts connections but never responds."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)


class Installation:
    def __init__(self, home, **environment):
        self.home, self.port, self._processes = home, find_free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {name: value for name, value in os.environ.items() if name not in EXCLUDED_ENVIRONMENT_VARIABLES}
        self.environment = inherited | {"MATHVET_HOME": str(home), "MATHVET_JOB_SILENCE_SECONDS": "3"} | environment

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            self.kill_process(process)

    def run_unchecked(self, *arguments):
        return subprocess.run(
            [*MANAGE_COMMAND, *map(str, arguments)], env=self.environment, capture_output=True, text=True
        )

    def run_command(self, *arguments):
        result = self.run_unchecked(*arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def start_process(self, *command):
        options = {"env": self.environment, "stdout": subprocess.DEVNULL, "start_new_session": True}
        self._processes.append(subprocess.Popen(list(map(str, command)), **options))
        return self._processes[-1]

    def kill_process(self, process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def start_server(self, *arguments, command_prefix=()):
        process = self.start_process(*command_prefix, *MANAGE_COMMAND, "serve", "--port", self.port, *arguments)
        wait_until(lambda: process.poll() is not None or self.is_healthy())
        assert process.poll() is None
        return process

    def is_healthy(self):
        with contextlib.suppress(requests.RequestException):
            return requests.get(f"{self.url}/healthz", timeout=30).ok

    def start_worker(self, *queues):
        return self.start_process(*MANAGE_COMMAND, "worker", *(["--queues", *queues] if queues else []))

    def create_user_client(self, name, role="annotator"):
        return ApiClient(self.url, self.run_command("adduser", name, "--role", role)["token"])

    def export_rows(self, batch):
        output_path = Path(tempfile.mkdtemp(dir=self.home.parent), "items.jsonl")
        self.run_command("export", "--batch", batch, "--format", "jsonl", "--out", output_path)
        return [json.loads(line) for line in output_path.read_bytes().splitlines()]


class ApiClient:
    def __init__(self, base_url, token):
        self.base_url, self.token = base_url, token

    def __call__(self, method, path, **options):
        headers = {"Authorization": f"Token {self.token}"}
        return requests.request(method, f"{self.base_url}/api/v1/{path}", headers=headers, timeout=60, **options)

    def upload_file(self, batch, path):
        with path.open("rb") as file:
            return self("POST", f"batches/{batch}/import/", files={"file": file}).json()

    def get_job(self, job_reference):
        return self("GET", f"jobs/{job_reference['id']}/").json()

    def wait_for_job(self, job_reference):
        wait_until(lambda: self.get_job(job_reference).get("state") in ("done", "failed"), 180)
        job = self.get_job(job_reference)
        assert job["state"] == "done", job["error"]
        return job["result"]

    def vote_on_next_item(self, batch):
        """Vote on the next item of `batch`. Return its question if the vote was stored, otherwise
        the failed response.
        """
        next_response = self("POST", f"batches/{batch}/next/")
        if next_response.status_code != 200:
            return next_response
        vote_response = self("PUT", f"items/{next_response.json()['id']}/vote/", json={"question": "unrealistic"})
        return next_response.json()["question"] if vote_response.ok else vote_response


def write_rows(path, count):
    path.write_text("".join(json.dumps({"question": f"Q{row}", "answer": "A" * 200}) + "\n" for row in range(count)))
    return path
