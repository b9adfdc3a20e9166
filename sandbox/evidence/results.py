"""The results of the checks, as stored, displayed and returned by the API."""

from dataclasses import dataclass, field
from enum import StrEnum

from mathvet.math.match import FinalAnswer, Match
from mathvet.translation import gettext, gettext_noop

# Increase this whenever a check, or `mathvet.math`, can give another result for the same answer.
EVIDENCE_VERSION = 3


class _LabeledEnum(StrEnum):
    @property
    def label(self) -> str:
        return gettext(_LABELS_AND_BADGE_CLASSES[self][0])

    @property
    def badge_class(self) -> str:
        """The CSS class of this value's badge."""
        return _LABELS_AND_BADGE_CLASSES[self][1]


class Flag(_LabeledEnum):
    OUTPUT_DIFFERS = "output_differs"
    CODE_FAILS = "code_fails"
    FINAL_ANSWER_DIFFERS = "final_answer_differs"


class Outcome(_LabeledEnum):
    MATCHES = "matches"
    DIFFERS = "differs"
    FAILS = "fails"
    TIMES_OUT = "times_out"
    RETRIED = "retried"  # It fails as the answer says it does, and the answer continues with another program.
    UNCLAIMED = "unclaimed"  # It ran, and the answer claims no output.
    VARIES = "varies"  # The output is nondeterministic, so it cannot be compared with the claim.
    UNSUPPORTED = "unsupported"  # It needs a package or the network, which is not the answer's fault.
    TOO_LONG = "too_long"
    NOT_RUN = "not_run"


_LABELS_AND_BADGE_CLASSES: dict[_LabeledEnum, tuple[str, str]] = {
    Flag.OUTPUT_DIFFERS: (gettext_noop("Output differs"), "bad"),
    Flag.CODE_FAILS: (gettext_noop("Code fails"), "bad"),
    Flag.FINAL_ANSWER_DIFFERS: (gettext_noop("Final answer differs"), "bad"),
    Outcome.MATCHES: (gettext_noop("Output matches"), "good"),
    Outcome.DIFFERS: (gettext_noop("Output differs"), "bad"),
    Outcome.FAILS: (gettext_noop("Code fails"), "bad"),
    Outcome.TIMES_OUT: (gettext_noop("Runs past the time limit"), "bad"),
    Outcome.RETRIED: (gettext_noop("Fails as the answer shows, and is retried"), ""),
    Outcome.UNCLAIMED: (gettext_noop("Runs, with no output claimed"), ""),
    Outcome.VARIES: (gettext_noop("Prints something else each time"), "warn"),
    Outcome.UNSUPPORTED: (gettext_noop("Needs a package or the network, which the sandbox lacks"), "warn"),
    Outcome.TOO_LONG: (gettext_noop("Prints too much to compare"), "warn"),
    Outcome.NOT_RUN: (gettext_noop("Not run"), ""),
}


@dataclass(frozen=True)
class ProgramCheck:
    source: str
    claimed: str | None
    outcome: Outcome
    real: str = ""
    error: str = ""


@dataclass(frozen=True)
class Evidence:
    programs: list[ProgramCheck] = field(default_factory=list)
    final_answer: FinalAnswer | None = None
    runner: str = ""
    version: int = EVIDENCE_VERSION

    @property
    def out_of_date(self) -> bool:
        return self.version < EVIDENCE_VERSION

    @property
    def flags(self) -> list[Flag]:
        outcomes = {program.outcome for program in self.programs}
        is_flag_set = {
            Flag.OUTPUT_DIFFERS: Outcome.DIFFERS in outcomes,
            Flag.CODE_FAILS: Outcome.FAILS in outcomes or Outcome.TIMES_OUT in outcomes,
            Flag.FINAL_ANSWER_DIFFERS: self.final_answer is not None and self.final_answer.match == Match.DIFFERENT,
        }
        return [flag for flag in Flag if is_flag_set[flag]]
