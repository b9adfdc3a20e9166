"""Errors that a user can act on. Views, the API, jobs and commands all show the message verbatim."""


class UserError(Exception):
    """The input is invalid. The message names the cause and what to change."""

    status = 400


class ForbiddenError(UserError):
    status = 403


class NotFoundError(UserError):
    status = 404


class ConflictError(UserError):
    """The input is valid, but conflicts with the current state."""

    status = 409


class TooLargeError(UserError):
    status = 413


class UnavailableError(UserError):
    """A required dependency is not installed or not running."""

    status = 503
