"""Serves a run's calls of `python3` (see python3.sh) with forks of the supervisor, one call at a time."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass

from . import heap, kernel
from .interpreter import Invocation, parse_invocation, run_invocation
from .supervisor import EventHandler

_RUNTIME_DIRECTORY = "/run/mathvet"
_CALLER_STREAM_DESCRIPTORS = (5, 6, 2)  # where python3.sh keeps its stdin, stdout and stderr while it waits


@dataclass
class _Call:
    caller_pidfd: int  # readable once the caller exits
    worker_pid: int
    worker_pidfd: int  # wakes the supervisor when the worker exits


class CallHandler(EventHandler):
    def __init__(self, loaded_modules: frozenset[str]) -> None:
        self._loaded_modules = loaded_modules
        self._call: _Call | None = None
        os.makedirs(_RUNTIME_DIRECTORY)
        self._requests, self._replies = _create_fifo("call"), _create_fifo("reply")

    def list_descriptors(self) -> list[int]:
        return [self._call.caller_pidfd, self._call.worker_pidfd] if self._call else [self._requests]

    def handle_events(self, ready_descriptors: list[int]) -> None:
        if self._call and self._call.caller_pidfd in ready_descriptors:
            # The caller was killed, for example by `timeout`. It is the worker's proxy, so kill the worker too.
            os.kill(self._call.worker_pid, signal.SIGKILL)
            self._send_reply("")
        elif not self._call and self._requests in ready_descriptors:
            with suppress(OSError, ValueError, OverflowError):
                self._call = self._start_call(int(os.read(self._requests, 64)))
            if not self._call:
                self._send_reply("cold")

    def handle_exit(self, pid: int, status: int) -> None:
        if self._call and pid == self._call.worker_pid:
            exit_code = os.waitstatus_to_exitcode(status)
            if exit_code < 0:
                with suppress(OSError):
                    kernel.send_signal(self._call.caller_pidfd, -exit_code)
            self._send_reply(str(exit_code if exit_code >= 0 else 128 - exit_code))

    def _start_call(self, caller_pid: int) -> _Call | None:
        invocation = self._read_invocation(caller_pid)
        if invocation is None:
            return None
        pidfd = kernel.open_pidfd(caller_pid)
        streams = [kernel.duplicate_descriptor(pidfd, descriptor) for descriptor in _CALLER_STREAM_DESCRIPTORS]
        try:
            if worker := os.fork():
                return _Call(pidfd, worker, kernel.open_pidfd(worker))
            try:
                for target_descriptor, stream in enumerate(streams):
                    os.dup2(stream, target_descriptor)
                os.closerange(3, 1024)
                with suppress(OSError):
                    os.setpgid(0, os.getpgid(caller_pid))
                kernel.set_dumpable(True)
                if invocation.is_pytest:
                    heap.collapse_regions()
                run_invocation(invocation)
            finally:
                os._exit(1)
        finally:
            for stream in streams:
                os.close(stream)

    def _read_invocation(self, caller_pid: int) -> Invocation | None:
        if _read_proc_file(caller_pid, "limits") != _read_proc_file(
            1, "limits"
        ) or b"Umask:\t0022" not in _read_proc_file(caller_pid, "status"):
            return None
        _shell, program, *arguments = os.fsdecode(_read_proc_file(caller_pid, "cmdline")).split("\0")[:-1]
        variables = dict(entry.split(b"=", 1) for entry in _read_proc_file(caller_pid, "environ").split(b"\0")[:-1])
        directory = os.readlink(f"/proc/{caller_pid}/cwd")
        return parse_invocation(os.path.basename(program), arguments, variables, directory, self._loaded_modules)

    def _send_reply(self, text: str) -> None:
        if self._call:
            os.close(self._call.caller_pidfd)
            os.close(self._call.worker_pidfd)
        self._call, replies = None, self._replies
        # Create a new FIFO so that the next caller cannot read this reply. If the run has damaged _RUNTIME_DIRECTORY,
        # the lock file `turn` is never released and later calls use the real interpreter.
        with suppress(OSError):
            os.unlink(f"{_RUNTIME_DIRECTORY}/reply")
            self._replies = _create_fifo("reply")
            os.unlink(f"{_RUNTIME_DIRECTORY}/turn")
        with suppress(OSError):
            os.write(replies, f"{text}\n".encode())
        if replies != self._replies:
            os.close(replies)


def _create_fifo(name: str) -> int:
    os.mkfifo(f"{_RUNTIME_DIRECTORY}/{name}")
    return os.open(f"{_RUNTIME_DIRECTORY}/{name}", os.O_RDWR | os.O_NONBLOCK)


def _read_proc_file(pid: int, filename: str) -> bytes:
    with open(f"/proc/{pid}/{filename}", "rb", 0) as file:
        return file.read()
