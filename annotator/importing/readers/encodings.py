"""Asks chardet for a file's encoding, and refuses an uncertain result.

Its confidence alone does not say that. ASCII text raises it to about 0.57 for every Latin code page, even for UTF-8
with one invalid byte, while a correctly detected French or German file gets about 0.1.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice

import chardet

from mathvet.errors import UserError
from mathvet.translation import gettext as _

WESTERN_ENCODING = "Windows-1252"  # of the CSV files that Excel saves in Western locales
MIN_CONFIDENCE = 0.25
MIN_CONFIDENCE_RATIO = 1.2  # to the confidence of WESTERN_ENCODING
MAX_UTF_8_SHARE = 0.1  # of the non-ASCII bytes; in other encodings a few are valid UTF-8 by chance
MAX_SEQUENCE_COUNT = 10_000
ASCII_ESCAPE_ENCODINGS = ("hz", "utf-7")  # their escape sequences, `~{` and `+…-`, also occur in formulas
_NON_ASCII_SEQUENCE = re.compile(rb"[\x80-\xff]{1,1200}")


def detect_encoding(head: bytes, blocks: Iterable[bytes]) -> str:
    """Return the encoding of a file that starts with `head`, or raise `UserError`.

    `blocks` is the whole content. It is read only if `head` is not Unicode.
    """
    candidates = chardet.detect_all(
        head,
        ignore_threshold=True,
        max_bytes=len(head) or 1,
        exclude_encodings=ASCII_ESCAPE_ENCODINGS,
        no_match_encoding=None,
        empty_input_encoding="ascii",
        prefer_superset=False,
    )
    name, confidence = candidates[0]["encoding"], candidates[0]["confidence"]
    if name is None:
        raise UserError(_("The file is not text, parquet or a workbook. If it is text, name its encoding."))
    if name == "ascii":  # only `head` was examined
        return "utf-8"
    if name.lower().startswith("utf") and confidence >= MIN_CONFIDENCE:
        return name
    matches = chain.from_iterable(_NON_ASCII_SEQUENCE.finditer(block) for block in blocks if not block.isascii())
    sequences = [match[0] for match in islice(matches, MAX_SEQUENCE_COUNT)]
    if sequences and head.decode(name, "replace") == head.decode(WESTERN_ENCODING, "replace"):
        # Western text has its non-ASCII characters mostly one at a time. Other scripts and multibyte encodings do not.
        name, is_certain = WESTERN_ENCODING, 2 * sum(len(sequence) == 1 for sequence in sequences) > len(sequences)
    else:
        western_confidences = (entry["confidence"] for entry in candidates if entry["encoding"] == WESTERN_ENCODING)
        is_certain = confidence >= max(MIN_CONFIDENCE, MIN_CONFIDENCE_RATIO * next(western_confidences, 0))
    if not is_certain or _compute_utf_8_share(sequences) > MAX_UTF_8_SHARE:
        raise _build_encoding_error(head, name if confidence > 0.1 else WESTERN_ENCODING)
    return name


def _compute_utf_8_share(sequences: Sequence[bytes]) -> float:
    valid_size = sum(len(sequence) for sequence in sequences if sequence.decode(errors="ignore").encode() == sequence)
    return valid_size / (sum(map(len, sequences)) or 1)


def _build_encoding_error(content: bytes, likeliest_encoding: str) -> UserError:
    """Return an error that asks for the encoding and locates the first byte of `content` that is not UTF-8."""
    offset = 0
    try:
        content.decode()
    except UnicodeDecodeError as error:
        offset = error.start
    message = _(
        "The file's encoding is uncertain: the byte 0x%(byte)s on line %(line)d is not UTF-8. Save the file as "
        "UTF-8, or name its encoding, for example with --encoding %(encoding)s. With --encoding utf-8, only the rows "
        "that hold such bytes are rejected."
    )
    line = len(content[: offset + 1].splitlines())
    return UserError(message % {"byte": f"{content[offset]:02X}", "line": line, "encoding": likeliest_encoding})
