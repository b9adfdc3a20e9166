"""Sandboxes for imported code. `get_runner()` returns the runner that this machine is configured to use."""

import atexit
import os
import threading
import time
from collections.abc import Callable, Iterator

from mathvet.errors import UnavailableError
from mathvet.translation import gettext as _
from sandbox.runners.base import (
    OWN_SOLUTION,
    Attempt,
    Files,
    ProgramRun,
    Runner,
    TaskRun,
    UnsupportedTaskError,
    convert_errors,
)
from sandbox.runners.limits import Limits
lazy from sandbox.runners.bubblewrap.cold import BubblewrapRunner
lazy from sandbox.runners.bubblewrap.warm import WarmRunner
lazy from sandbox.runners.docker.runner import DockerRunner

__all__ = [
    "OWN_SOLUTION",
    "RUNNER_FACTORIES",
    "Attempt",
    "Files",
    "Limits",
    "ProgramRun",
    "Runner",
    "TaskRun",
    "UnsupportedTaskError",
    "get_runner",
    "iter_task_runners",
    "list_allowed_runners",
    "list_task_runner_names",
]


def _create_bubblewrap_runner(limits: Limits) -> Runner:
    runner = BubblewrapRunner(limits) if os.environ.get("MATHVET_SANDBOX_FAST") == "0" else WarmRunner(limits)
    runner.check_health()
    return runner


def _create_docker_runner(limits: Limits) -> Runner:
    return DockerRunner(limits, os.environ.get("MATHVET_DOCKER_BASE_IMAGE") or None)


# In order of preference. Each factory returns a runner that passed a health check, or raises UnavailableError.
RUNNER_FACTORIES: dict[str, Callable[[Limits], Runner]] = {
    "bubblewrap": _create_bubblewrap_runner,
    "docker": _create_docker_runner,
}

_FALLBACK_RETRY_SECONDS = 60

_lock = threading.Lock()
_runner_cache: dict[tuple[int, tuple[str, ...], Limits], Runner] = {}
_fallback_retry_times: dict[str, float] = {}


def get_runner() -> Runner:
    """Return this process's thread-safe runner. Failures are not cached, so a corrected installation recovers."""
    return _get_cached_runner(list_allowed_runners())


def iter_task_runners() -> Iterator[Runner]:
    """Yield `get_runner()`, then each later working runner that MATHVET_RUNNER lists, for a task that the earlier ones
    do not support. A runner is started only when the iteration reaches it.
    """
    yield get_runner()
    for name in list_task_runner_names()[1:]:
        if time.monotonic() >= _fallback_retry_times.get(name, 0):
            try:
                runner = _get_cached_runner((name,))
            except UnavailableError:
                _fallback_retry_times[name] = time.monotonic() + _FALLBACK_RETRY_SECONDS
            else:
                yield runner


def list_task_runner_names() -> tuple[str, ...]:
    """Return the names of the runners that `iter_task_runners` may yield.

    `auto` has no fallback: a Docker build runs a task's commands with network access, and any task could force one by
    being unsupported on bubblewrap.
    """
    names, active_name = _parse_configured_runners(), get_runner().name
    return names[names.index(active_name) :] if names else (active_name,)


def _get_cached_runner(names: tuple[str, ...]) -> Runner:
    limits = Limits.from_environment()
    key = (os.getpid(), names, limits)
    with _lock:
        if key not in _runner_cache:
            _runner_cache[key] = _create_first_available_runner(names, limits)
        return _runner_cache[key]


def list_allowed_runners() -> tuple[str, ...]:
    """Return the names of the runners that MATHVET_RUNNER allows."""
    return _parse_configured_runners() or tuple(RUNNER_FACTORIES)


def _parse_configured_runners() -> tuple[str, ...]:
    """Return the comma-separated names in MATHVET_RUNNER, in the order of RUNNER_FACTORIES, or () for `auto`."""
    value = os.environ.get("MATHVET_RUNNER") or "auto"
    names = {name.strip() for name in value.split(",")}
    if value != "auto" and not names <= RUNNER_FACTORIES.keys():
        raise UnavailableError(
            _("MATHVET_RUNNER is “%(value)s”. Set it to auto, bubblewrap or docker.") % {"value": value}
        )
    return tuple(name for name in RUNNER_FACTORIES if name in names)


def _create_first_available_runner(names: tuple[str, ...], limits: Limits) -> Runner:
    reasons = []
    for name in names:
        try:
            with convert_errors(name):
                return RUNNER_FACTORIES[name](limits)
        except UnavailableError as error:
            reasons.append(str(error))
    raise UnavailableError(_("No sandbox works here, so no code is run. %(reasons)s") % {"reasons": " ".join(reasons)})


@atexit.register
def _close_runners() -> None:
    for (pid, _names, _limits), runner in _runner_cache.items():
        if pid == os.getpid():
            runner.close()
