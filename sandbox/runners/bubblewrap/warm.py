"""The fast path: a fork server (zygote) inside bubblewrap preloads Python's imports and forks once for each run."""

import logging
import platform
import re
import socket
import threading
from contextlib import suppress

from mathvet.errors import UnavailableError
from mathvet.translation import gettext as _
from sandbox.runners.base import convert_errors
from sandbox.runners.bubblewrap import process
from sandbox.runners.bubblewrap.cold import BubblewrapRunner, build_request
from sandbox.runners.limits import Limits
from sandbox.runners.steps import Step, StepConfig, StepResult
from sandbox.runners.task import Task

logger = logging.getLogger(__name__)

_START_TIMEOUT_SECONDS = 120
_MATH_IMPORT = re.compile(rb"\b(?:import|from)\s++(?:sympy|numpy|scipy|math_verify)\b")
_MIN_KERNEL_VERSION = (5, 14)  # the first to count processes per user namespace


class Zygote:
    """A fork server. It receives one socket per run and never reads it, so no run's data can leak into a later run."""

    def __init__(self, limits: Limits, with_math: bool) -> None:
        self._control, sandbox_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(_START_TIMEOUT_SECONDS)
        try:
            self._process = process.start_sandbox("zygote", sandbox_socket, limits, with_math=with_math)
            if not self._is_ready():
                self._control.close()
                raise process.build_sandbox_error(process.wait_for_exit(self._process))
        except Exception:
            sandbox_socket.close()
            self._control.close()
            raise

    def _is_ready(self) -> bool:
        try:
            return bool(self._control.recv(1))
        except OSError:
            return False

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run_steps(self, steps: list[Step], task: Task | None) -> list[StepResult] | None:
        host_socket, sandbox_socket = socket.socketpair()
        with host_socket:
            try:
                with sandbox_socket:
                    socket.send_fds(self._control, [b"."], [sandbox_socket.fileno()])
            except OSError:
                return None
            return process.send_request(host_socket, build_request(steps, task, warm=True))

    def close(self) -> None:
        with suppress(OSError):
            # A fork of the server may hold a duplicate descriptor, which close() would leave open.
            self._control.shutdown(socket.SHUT_RDWR)
        self._control.close()
        process.wait_for_exit(self._process)


class WarmRunner(BubblewrapRunner):
    """Keeps two lazily started zygotes, with and without the math libraries: sympy slows a fork, and most verifiers do
    not need it.
    """

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        self._zygotes: dict[bool, Zygote] = {}
        self._start_locks = {False: threading.Lock(), True: threading.Lock()}
        self._start_error: str | None = None

    def get_description(self) -> str:
        for with_math in (False, True):
            self._get_zygote(with_math)
        if self._start_error:
            return _("The fast path is off, so each run starts Python afresh. %(why)s") % {"why": self._start_error}
        return _("The fast path is on.")

    def close(self) -> None:
        while self._zygotes:
            self._zygotes.popitem()[1].close()

    def _run_steps(self, steps: list[Step], task: Task | None) -> list[StepResult]:
        with_math = task is None or any(
            _MATH_IMPORT.search(content) for name, content in task.files.items() if name.endswith((".py", ".sh"))
        )
        zygote = self._get_zygote(with_math)
        return (zygote and zygote.run_steps(steps, task)) or super()._run_steps(steps, task)

    def _get_zygote(self, with_math: bool) -> Zygote | None:
        with self._start_locks[with_math]:
            if with_math in self._zygotes and not self._zygotes[with_math].is_alive():
                self._zygotes.pop(with_math).close()
            if with_math not in self._zygotes and not self._start_error:
                try:
                    with convert_errors(self.name):
                        self._zygotes[with_math] = self._start_zygote(with_math)
                except UnavailableError as error:
                    self._start_error = str(error)
                    logger.warning("The sandbox's fast path is off. %s", error)
            return self._zygotes.get(with_math)

    def _start_zygote(self, with_math: bool) -> Zygote:
        if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < _MIN_KERNEL_VERSION:
            raise UnavailableError(_("It needs Linux 5.14 or later."))
        zygote = Zygote(self.limits, with_math)
        results = zygote.run_steps([Step(["python3", "-c", "print(6 * 7)"], {}, StepConfig(30))], task=None)
        if not results or results[0].output != b"42\n":
            zygote.close()
            raise process.build_sandbox_error(results[0].text if results else "")
        return zygote
