"""A pool of math-verify subprocesses: the library is slow to import, needs a main thread, and can hang."""

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Literal

from mathvet.errors import UnavailableError
from mathvet.math.formulas import encode_formula
from mathvet.math.match import Match
from mathvet.translation import gettext as _

# A fallback for systems with no CPU timer. Elsewhere the worker exits after a few seconds of CPU time.
WALL_TIMEOUT_SECONDS = 60
# The reply for values that differ by no more than the rounding of their decimals.
ROUNDED = "rounded"

_idle_workers: LifoQueue[_Worker] = LifoQueue()
_worker_semaphore = threading.BoundedSemaphore(min(os.cpu_count() or 1, 8))
_warm_up_lock = threading.Lock()


class _Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", str(Path(__file__).with_name("math_worker.py"))]
        message = _("math-verify did not start. Install MathVet's requirements again.")
        try:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            )
        except OSError as error:
            raise UnavailableError(f"{message} ({error})") from error
        if (reply := self._read_reply()) != "ready":
            self.close()
            raise UnavailableError(f"{message} ({reply})" if reply else message)

    def request_comparison(self, request: dict[str, object]) -> str:
        with contextlib.suppress(OSError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        return self._read_reply()

    def _read_reply(self) -> str:
        assert self.process.stdout
        watchdog = threading.Timer(WALL_TIMEOUT_SECONDS, self.process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return self.process.stdout.readline().strip()
        finally:
            watchdog.cancel()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def compare_values(given: str, reference: str, factor: Literal["one", "positive", "nonzero"] = "one") -> str:
    """Return whether the scalar formula `given` is `reference` times a constant `factor`: a Match value, or ROUNDED."""
    formulas = [formula for tex in (given, reference) if (formula := encode_formula(tex))]
    if len(formulas) < 2:
        return Match.CANNOT_TELL
    request: dict[str, object] = {
        "formulas": [(formula.template, formula.operands) for formula in formulas],
        "tolerance": sum(formula.rounding_error for formula in formulas),
        "factor": factor,
    }
    with _worker_semaphore:
        worker = _acquire_worker()
        reply = worker.request_comparison(request)
        if not reply:
            worker.close()
            return Match.CANNOT_TELL
        _idle_workers.put(worker)
    is_unreliable = reply == Match.DIFFERENT and any(formula.has_unknown_function for formula in formulas)
    return Match.CANNOT_TELL if is_unreliable else reply


def check_worker() -> None:
    """Start and stop a worker. Raises Unavailable if it does not start."""
    _Worker().close()


def warm_up_worker() -> None:
    """Start a worker in the background, so that the first check in a page does not wait for the import."""
    if _idle_workers.empty() and _warm_up_lock.acquire(blocking=False):
        threading.Thread(target=_start_idle_worker, daemon=True).start()


def _start_idle_worker() -> None:
    try:
        with contextlib.suppress(UnavailableError), _worker_semaphore:
            _idle_workers.put(_acquire_worker())
    finally:
        _warm_up_lock.release()


def _acquire_worker() -> _Worker:
    with contextlib.suppress(Empty):
        while (worker := _idle_workers.get_nowait()).process.poll() is not None:
            worker.close()
        return worker
    return _Worker()


@atexit.register
def _close_workers() -> None:
    while not _idle_workers.empty():
        _idle_workers.get().close()
