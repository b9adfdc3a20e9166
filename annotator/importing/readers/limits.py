"""Limits that keep a small file from consuming unbounded memory or CPU time."""

from mathvet.errors import TooLargeError
from mathvet.translation import gettext as _

MAX_UNPACKED_SIZE = 2 * 1024**3  # of a workbook, and of a compressed file that must be copied to disk
MAX_EXPANSION_RATIO = 500  # real data sets stay below 50
UNCHECKED_EXPANSION_SIZE = 256 * 1024**2  # a file may unpack to this size at any ratio
MIN_PROJECTION_SIZE = 16 * 1024**2  # fewer unpacked bytes do not predict the total
MAX_BLANK_LINES = 1_100_000  # consecutive; a spreadsheet saved as CSV can end in 1,048,575


def check_expansion(unpacked_size: float, file_size: int, fraction_read: float = 1.0) -> None:
    """Raise `TooLargeError` if a file of `file_size` bytes will unpack to more than the limits allow, given that
    `fraction_read` of it unpacked to `unpacked_size` bytes.
    """
    max_size = max(UNCHECKED_EXPANSION_SIZE, MAX_EXPANSION_RATIO * file_size)
    if unpacked_size >= MIN_PROJECTION_SIZE and unpacked_size > max_size * fraction_read:
        message = _(
            "The file unpacks to more than %(ratio)d times its size. "
            "If that is intended, save it as uncompressed JSON Lines or CSV."
        )
        raise TooLargeError(message % {"ratio": MAX_EXPANSION_RATIO})


def check_unpacked_size(unpacked_size: int) -> None:
    if unpacked_size > MAX_UNPACKED_SIZE:
        message = _("The file unpacks to more than %(limit)d GiB. Decompress it, or save it as JSON Lines or CSV.")
        raise TooLargeError(message % {"limit": MAX_UNPACKED_SIZE >> 30})


def build_blank_lines_error(line: int) -> TooLargeError:
    message = _("More than %(limit)d consecutive lines before line %(line)d are blank. Remove them.")
    return TooLargeError(message % {"limit": MAX_BLANK_LINES, "line": line})
