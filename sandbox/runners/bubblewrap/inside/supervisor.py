"""The init process of one run: executes the steps, enforces the limits, and reports over its stdin, a socket.

As PID 1, it cannot be signalled from inside the sandbox, and its exit kills every other process of the run.
"""

import json
import marshal
import os
import resource
import select
import signal
import time
from contextlib import suppress
from typing import Any

from . import files, kernel
from .capture import OutputBuffer

HOST_DESCRIPTOR = 0
_MIB = 1024 * 1024
_POLL_INTERVAL_SECONDS = 0.1
_NICENESS = 10
_MAX_INODES = 50_000
_PAGE_BYTES = resource.getpagesize()


class EventHandler:
    """Hooks that the supervisor's event loop calls during a step. They do nothing, except in the
    fast path's subclass.
    """

    def list_descriptors(self) -> list[int]:
        return []

    def handle_events(self, ready_descriptors: list[int]) -> None:
        pass

    def handle_exit(self, pid: int, status: int) -> None:
        pass


def lower_priority() -> None:
    """Run below the server's priority. Not at the lowest, where load could make a sound verifier time out."""
    os.nice(_NICENESS)
    # With autogroup scheduling, only the session's niceness has an effect.
    with suppress(OSError), open("/proc/self/autogroup", "wb", 0) as session:
        session.write(b"%d" % _NICENESS)


def main(settings: dict[str, Any]) -> None:
    lower_priority()
    if "become" in settings:
        # The kernel denies user namespaces to a chrooted process. With one, a run could mount more disk space.
        kernel.mount_filesystem("/", "/tmp", flags=kernel.BIND_TREE)
        os.chroot("/tmp")
        kernel.set_user_id(settings["become"])
    supervise_run(settings["limits"], EventHandler())


def supervise_run(limits: dict[str, int], handler: EventHandler) -> None:
    _apply_limits(limits)
    with open(HOST_DESCRIPTOR, "rb", closefd=False) as host:
        request = marshal.loads(marshal.load(host))
    results: list[dict[str, Any]] = []
    for step in request["steps"]:
        try:
            if not results:
                for directory in request["folders"]:
                    os.makedirs(directory, exist_ok=True)
                files.write_files(request["files"])
            os.chdir(request["workdir"])
            files.write_files(step["files"])
            if step["keep"] == "rewards":
                files.delete_rewards()
            pid, pipe = _spawn_process(step["command"], step["variables"])
        except OSError as error:
            results.append({"output": ascii(error), "exit_code": None, "stop": "room", "files": {}})
            break
        memory_mb = min(step["memory_mb"] or limits["memory_mb"], limits["memory_mb"])
        result = _monitor_process(pid, pipe, step["seconds"], limits | {"memory_mb": memory_mb}, handler)
        results.append(result | {"files": {} if result["stop"] else _capture_files(step, request)})
        if result["stop"]:
            break
    _kill_all_processes()
    with open(HOST_DESCRIPTOR, "wb", closefd=False) as host:
        host.write(json.dumps(results).encode() + b"\n")
    os._exit(0)


def _apply_limits(limits: dict[str, int]) -> None:
    with open("/proc/self/oom_score_adj", "wb", 0) as score:
        score.write(b"1000")  # Make the OOM killer choose a run instead of the server.
    kernel.set_dumpable(False)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)  # Otherwise a signal to this process group would reach the zygote's other runs.
    for resource_id, requested_limit in (
        (resource.RLIMIT_DATA, limits["memory_mb"] * _MIB),
        (resource.RLIMIT_FSIZE, limits["disk_mb"] * _MIB),
        (resource.RLIMIT_NPROC, limits["processes"]),
        (resource.RLIMIT_NOFILE, 1024),
        (resource.RLIMIT_CORE, 0),
    ):
        hard_limit = resource.getrlimit(resource_id)[1]
        limit = requested_limit if hard_limit == resource.RLIM_INFINITY else min(requested_limit, hard_limit)
        resource.setrlimit(resource_id, (limit, limit))


def _spawn_process(command: list[str], variables: dict[str, str]) -> tuple[int, int]:
    read_descriptor, write_descriptor = os.pipe()
    options: dict[str, Any] = {
        "file_actions": [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, write_descriptor, 1),
            (os.POSIX_SPAWN_DUP2, write_descriptor, 2),
        ],
        "setsigdef": (signal.SIGPIPE, signal.SIGXFSZ),
        "setpgroup": 0,
    }
    try:
        pid = os.posix_spawn(command[0], command, variables, **options)
    except OSError:
        # As under Harbor, bash searches PATH, runs a script that has no shebang, and reports the error.
        pid = os.posix_spawn("/bin/bash", ["bash", "-c", '"$@"', "bash", *command], variables, **options)
    os.close(write_descriptor)
    os.set_blocking(read_descriptor, False)
    return pid, read_descriptor


def _monitor_process(
    pid: int, pipe: int, timeout: float, limits: dict[str, int], handler: EventHandler
) -> dict[str, Any]:
    output, exit_code, stop_reason = OutputBuffer(), None, None
    deadline, next_check_time = time.monotonic() + timeout, time.monotonic() + _POLL_INTERVAL_SECONDS
    watched = [HOST_DESCRIPTOR, pipe, kernel.open_pidfd(pid)]
    while exit_code is None and stop_reason is None:
        ready_descriptors = select.select(watched + handler.list_descriptors(), [], [], _POLL_INTERVAL_SECONDS)[0]
        if HOST_DESCRIPTOR in ready_descriptors:
            os._exit(1)  # The host closed the socket.
        with suppress(ChildProcessError):
            while (wait_result := os.waitpid(-1, os.WNOHANG))[0]:
                handler.handle_exit(*wait_result)
                if wait_result[0] == pid:
                    code = os.waitstatus_to_exitcode(wait_result[1])
                    exit_code = code if code >= 0 else 128 - code
        handler.handle_events(ready_descriptors)
        if pipe in watched and (pipe in ready_descriptors or exit_code is not None):
            with suppress(BlockingIOError):
                chunk = os.read(pipe, _MIB)  # _MIB is the maximum capacity of a pipe.
                output.append_chunk(chunk)
                if not chunk:
                    watched.remove(pipe)
        now = time.monotonic()
        if output.size > limits["output_mb"] * _MIB:
            stop_reason = "output"
        elif exit_code is None and now > deadline:
            stop_reason = "time"
        elif now > next_check_time:
            stop_reason, next_check_time = _get_exceeded_limit(limits), now + _POLL_INTERVAL_SECONDS
    return {"output": output.to_bytes().decode("latin-1"), "exit_code": exit_code, "stop": stop_reason}


def _get_exceeded_limit(limits: dict[str, int]) -> str | None:
    """Return "memory" or "room" if total memory or the inode count exceeds its limit, otherwise None. The kernel limits
    only per-process memory and disk bytes.
    """
    page_counts = []
    for name in os.listdir("/proc"):
        if name.isdigit() and name != "1":
            with suppress(OSError, IndexError), open(f"/proc/{name}/statm", "rb") as statm:
                page_counts.append(int(statm.read().split()[1]))
    if sum(page_counts) * _PAGE_BYTES > limits["memory_mb"] * _MIB:
        return "memory"
    disks = map(os.statvfs, ("/", "/dev/shm"))
    return "room" if sum(disk.f_files - disk.f_ffree for disk in disks) > _MAX_INODES else None


def _capture_files(step: dict[str, Any], request: dict[str, Any]) -> dict[str, str | None]:
    captured_files = {}
    if step["keep"] == "rewards":
        _kill_all_processes()
        captured_files = files.read_rewards()
    elif step["keep"] == "written":
        captured_files = files.read_changed_files(request["workdir"], request["files"] | step["files"])
    return {name: None if content is None else content.decode("latin-1") for name, content in captured_files.items()}


def _kill_all_processes() -> None:
    # kill(-1) is restricted to this run's processes only if this is PID 1 of its namespace.
    if os.getpid() == 1:
        with suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
