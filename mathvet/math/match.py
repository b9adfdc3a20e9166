"""The result of comparing an answer's final value with a reference answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from mathvet.translation import gettext, gettext_noop


class Match(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    CANNOT_TELL = "cannot_tell"

    @property
    def label(self) -> str:
        return gettext(_LABELS_AND_BADGE_CLASSES[self][0])

    @property
    def badge_class(self) -> str:
        return _LABELS_AND_BADGE_CLASSES[self][1]


_LABELS_AND_BADGE_CLASSES = {
    Match.SAME: (gettext_noop("Same as the reference"), "good"),
    Match.DIFFERENT: (gettext_noop("Differs from the reference"), "bad"),
    Match.CANNOT_TELL: (gettext_noop("Cannot tell"), "warn"),
}


@dataclass(frozen=True)
class FinalAnswer:
    """`given` and `reference` are the statements that were compared, ready to be typeset."""

    given: str
    reference: str
    match: Match


def require_all(matches: Iterable[Match]) -> Match:
    """Return the match of a whole whose parts have `matches`. One different part makes it different."""
    distinct = set(matches)
    return Match.DIFFERENT if Match.DIFFERENT in distinct else require_consensus(distinct)


def require_consensus(matches: Iterable[Match]) -> Match:
    """Return the match that all of `matches` agree on, or CANNOT_TELL."""
    distinct = set(matches)
    return distinct.pop() if len(distinct) == 1 else Match.CANNOT_TELL
