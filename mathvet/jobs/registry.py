"""Maps the kind that a Job row stores to the function that runs it."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from mathvet.errors import UnavailableError
from mathvet.jobs.models import Queue

DEFAULT_CONFLICT_MESSAGE = gettext_noop("This job is already running. Let it end, or cancel it.")


class OnConflict(enum.Enum):
    """What `start_job` does if an active job has the same subject."""

    REJECT = enum.auto()  # raise JobConflictError
    REUSE = enum.auto()  # return the active job if it has the same arguments and the user can see it; else REJECT
    REPLACE = enum.auto()  # cancel the active job


class JobKind(NamedTuple):
    name: str
    function: Callable[..., Any]
    title: str
    queue: Queue
    subject_template: str | None
    on_conflict: OnConflict
    conflict_message: str


_kinds_by_name: dict[str, JobKind] = {}


def register_job[Function: Callable[..., Any]](
    name: str,
    title: str,
    queue: Queue = Queue.FILES,
    *,
    subject: str | None,
    on_conflict: OnConflict = OnConflict.REJECT,
    conflict_message: str = DEFAULT_CONFLICT_MESSAGE,
) -> Callable[[Function], Function]:
    """Register `function(progress, **arguments)` as a job. It must be idempotent: it is rerun if its worker is killed.

    `name` and the function's parameter names are stored, so changing them needs a migration. `subject` is a format
    string over the arguments, `batch_id` and `user_id`. At most one job per subject is active, whatever its kind.
    """

    def decorator(function: Function) -> Function:
        if name in _kinds_by_name:
            raise ValueError(f"The job kind {name!r} is already registered.")
        kind = _kinds_by_name[name] = JobKind(name, function, title, queue, subject, on_conflict, conflict_message)
        function.job_kind = kind  # type: ignore[attr-defined]
        return function

    return decorator


def get_job_kind(name: str) -> JobKind:
    if name not in _kinds_by_name:
        autodiscover_modules("jobs")  # each app's `jobs` module imports its job functions
    if name not in _kinds_by_name:
        message = _("This worker does not know the job kind “%(name)s”. Run the same MathVet version on every machine.")
        raise UnavailableError(message % {"name": name})
    return _kinds_by_name[name]
