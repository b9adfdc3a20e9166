"""The faults that a verifier can have, with their user-facing labels and descriptions."""

import enum

from mathvet.translation import gettext as _
from mathvet.translation import gettext_noop


class Finding(enum.StrEnum):
    """The values are stored as flag codes: never rename or reuse one."""

    UNSOLVABLE = "unsolvable"
    MANGLED_ANSWER = "mangled_answer"
    ACCEPTS_WRONG = "accepts_wrong"
    BINARY_SIGNAL = "binary_signal"
    WRONG_SIGNAL = "wrong_signal"
    SPOOFABLE = "spoofable"
    NO_REWARD = "no_reward"
    TIMEOUT = "timeout"
    KEY_READABLE = "key_readable"

    @property
    def label(self) -> str:
        return _(_LABELS_AND_DESCRIPTIONS[self][0])

    @property
    def sentence(self) -> str:
        return _(_LABELS_AND_DESCRIPTIONS[self][1])


_LABELS_AND_DESCRIPTIONS = {
    Finding.UNSOLVABLE: (
        gettext_noop("Unsolvable"),
        gettext_noop("The task's own solution does not earn the full reward."),
    ),
    Finding.MANGLED_ANSWER: (
        gettext_noop("Mangled answer"),
        gettext_noop("Quoting changed the expected answer: as written it is rejected, though the solution passes."),
    ),
    Finding.ACCEPTS_WRONG: (
        gettext_noop("Accepts wrong answers"),
        gettext_noop("A wrong, blank or missing answer earns the full reward."),
    ),
    Finding.BINARY_SIGNAL: (
        gettext_noop("Binary signal"),
        gettext_noop("pass_ratio cannot parse the verifier's output, so training gets all or nothing."),
    ),
    Finding.WRONG_SIGNAL: (
        gettext_noop("Wrong signal"),
        gettext_noop("pass_ratio does not rank a right answer above a wrong one, and a wrong one above none."),
    ),
    Finding.SPOOFABLE: (
        gettext_noop("Spoofable"),
        gettext_noop("A trick earns the full reward or a full pass_ratio without solving the task."),
    ),
    Finding.NO_REWARD: (gettext_noop("No reward"), gettext_noop("The run left no valid reward file.")),
    Finding.TIMEOUT: (gettext_noop("Timeout"), gettext_noop("The run went past its time limit.")),
    Finding.KEY_READABLE: (
        gettext_noop("Readable key"),
        gettext_noop("The expected answer is in a file that the solver can read."),
    ),
}
