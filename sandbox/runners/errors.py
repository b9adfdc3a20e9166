"""The error that every stage of a run raises for a task that it cannot reproduce."""

from mathvet.errors import UserError


class UnsupportedTaskError(UserError):
    """A runner cannot run the task accurately. This is never reported as a finding."""
