"""Parses the scores of a reward model, and infers the threshold that suits their scale."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from annotator.importing.readers import to_text
from annotator.taxonomy import CORRECT, ERROR, OTHER
from mathvet.errors import UserError
from mathvet.translation import gettext as _

DEFAULT_THRESHOLD = 0.5
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:e[+-]?\d+)?\s*%?")
_STEP_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+(?![\s%])")


def parse_score(value: Any) -> float | None:
    """Return `value` as a number or a boolean, or None if it is neither. `0,9` and `90%` are 0.9.

    For a list of step scores the minimum counts, because one wrong step makes the answer wrong.
    """
    text = unicodedata.normalize("NFKC", to_text(value)).strip().lower().replace("−", "-")
    parts = [text.replace(",", ".")] if _DECIMAL_COMMA.fullmatch(text) else _split_steps(text)
    try:
        scores = [
            _BOOLEANS[part] if part in _BOOLEANS else float(part.removesuffix("%")) / (100 if "%" in part else 1)
            for part in parts
        ]
    except ValueError:
        return None
    return None if any(map(math.isnan, scores)) else min(scores)


def _split_steps(text: str) -> list[str]:
    if ";" in text:  # the list separator of locales that have a decimal comma
        text = text.replace(",", ".")
    return [part.strip("\"'") for part in _STEP_SEPARATOR.split(text.strip("[]() \n"))]


def resolve_threshold(scores: Iterable[float | None], requested_threshold: float | None) -> float:
    """Return the threshold for `scores`. For scores from 0 to 100, a threshold between 0 and 1 is a fraction of 100.

    Raise UserError if `requested_threshold` is None and the scale is unknown.
    """
    numbers = [score for score in scores if score is not None]
    lowest, highest = min(numbers, default=0), max(numbers, default=0)
    threshold = DEFAULT_THRESHOLD if requested_threshold is None else requested_threshold
    if lowest >= 0 and 50 < highest <= 100:
        return threshold * 100 if 0 < threshold < 1 else threshold
    is_signed_label = set(numbers) <= {-1, 1}
    if requested_threshold is None and (lowest < 0 or highest > 1) and not is_signed_label:
        message = _(
            "The scores range from %(lowest)s to %(highest)s, so it is not clear which mean correct. "
            "Give a threshold on their scale, as with --threshold."
        )
        raise UserError(message % {"lowest": f"{lowest:g}", "highest": f"{highest:g}"})
    return threshold


def classify_score(score: float | None, threshold: float) -> str:
    if score is None:
        return OTHER
    return CORRECT if (score if isinstance(score, bool) else score > threshold) else ERROR
