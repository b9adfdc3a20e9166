"""Converts system errors (request size limits, a full disk, database failures) to actionable user errors."""

import errno
import logging

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.db import InterfaceError, OperationalError
from django.utils.translation import gettext as _

from mathvet.errors import TooLargeError, UnavailableError, UserError

logger = logging.getLogger(__name__)


class DatabaseUnavailableError(UnavailableError):
    """A transient database failure: a retry is likely to succeed."""


def to_user_error(error: BaseException) -> UserError | None:
    """Return the UserError that corresponds to `error`, or None if `error` is a bug in MathVet."""
    if isinstance(error, UserError):
        return error
    if isinstance(error, RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        limits = {"size": settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20, "fields": settings.DATA_UPLOAD_MAX_NUMBER_FIELDS}
        return TooLargeError(_("A request can hold up to %(size)d MiB of text in %(fields)d fields.") % limits)
    if _is_disk_full_error(error):
        return UnavailableError(_("The server's disk is full, so this was not stored. Free some space and try again."))
    if isinstance(error, OperationalError | InterfaceError):
        logger.warning("The database failed: %s", error)
        return DatabaseUnavailableError(_("The database is not answering. Try again in a moment."))
    return None


def _is_disk_full_error(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    cause = error.__cause__
    return getattr(cause, "sqlite_errorname", "") == "SQLITE_FULL" or getattr(cause, "sqlstate", "") == "53100"
