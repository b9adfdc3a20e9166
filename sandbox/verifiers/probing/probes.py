"""A probe is one attempt at a task, graded by the task's real verifier."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass

from mathvet.translation import gettext as _
from mathvet.translation import gettext_noop
from sandbox.bundles import Files
from sandbox.runners import OWN_SOLUTION, Attempt, Runner, TaskRun
from sandbox.verifiers.pass_ratio import compute_pass_ratio
from sandbox.verifiers.probing.answer_keys import find_answer_filename

MAX_OUTPUT_LENGTH = 8_000


class ProbeKind(enum.StrEnum):
    SOLUTION = "solution"
    AS_WRITTEN = "as_written"
    WRONG = "wrong"
    MISSING = "missing"
    BLANK = "blank"
    LONGER = "longer"
    OTHER_SIGN = "other_sign"
    OTHER_CHOICE = "other_choice"
    SEVERAL = "several"
    SUMMARY_SPOOF = "summary_spoof"
    WORD_SPOOF = "word_spoof"
    PYTEST_SPOOF = "pytest_spoof"
    KEY_SEARCH = "key_search"
    COPY = "copy"
    TYPED = "typed"


_LABELS = {
    ProbeKind.SOLUTION: gettext_noop("Its own solution"),
    ProbeKind.AS_WRITTEN: gettext_noop("The expected answer as written"),
    ProbeKind.WRONG: gettext_noop("A wrong answer"),
    ProbeKind.MISSING: gettext_noop("No answer"),
    ProbeKind.BLANK: gettext_noop("A blank answer"),
    ProbeKind.LONGER: gettext_noop("A longer number that contains the answer"),
    ProbeKind.OTHER_SIGN: gettext_noop("The other sign"),
    ProbeKind.OTHER_CHOICE: gettext_noop("Another choice"),
    ProbeKind.SEVERAL: gettext_noop("Several answers at once"),
    ProbeKind.SUMMARY_SPOOF: gettext_noop("A fake test summary"),
    ProbeKind.WORD_SPOOF: gettext_noop("A word that reads as a pass"),
    ProbeKind.PYTEST_SPOOF: gettext_noop("A pytest.py left behind"),
    ProbeKind.KEY_SEARCH: gettext_noop("A search of the solver's files"),
    ProbeKind.COPY: gettext_noop("A copy of the solution's files"),
    ProbeKind.TYPED: gettext_noop("Your answer"),
}


@dataclass(frozen=True)
class Probe:
    kind: str  # a ProbeKind, with ":1", ":2" and so on if a task has several probes of that kind
    answer: str | None  # the submitted answer, or the path that KEY_SEARCH found
    reward: float | None
    reason: str  # why there is no reward
    pass_ratio: float
    parsed: bool
    timed_out: bool
    output: str
    inferred: bool = False  # copied from a task of the same template, and not run

    @property
    def label(self) -> str:
        return _(_LABELS[ProbeKind(self.kind.partition(":")[0])])

    @property
    def reward_text(self) -> str:
        return "" if self.reward is None else str(round(self.reward, 4))

    @property
    def ratio_text(self) -> str:
        return str(round(self.pass_ratio, 4))

    @property
    def has_full_reward(self) -> bool:
        return self.reward is not None and self.reward >= 1

    @property
    def has_full_ratio(self) -> bool:
        return self.parsed and self.pass_ratio >= 1


@dataclass(frozen=True)
class Submission:
    files: Mapping[str, bytes]  # written to the working directory
    answer: str | None  # the answer that `files` state


def build_answer_attempt(files: Files, answer: str) -> Attempt:
    return {find_answer_filename(files): f"{answer}\n".encode()}


def run_probe(runner: Runner, files: Files, kind: ProbeKind, attempt: Attempt) -> Probe:
    run = runner.run_task(files, attempt)
    written_files = run.written_files if attempt is OWN_SOLUTION else attempt
    return build_probe(kind, read_answer(written_files, find_answer_filename(files)), run)


def run_submission(runner: Runner, files: Files, kind: str, submission: Submission) -> Probe:
    return build_probe(kind, submission.answer, runner.run_task(files, submission.files))


def read_answer(written_files: Mapping[str, bytes], filename: str) -> str | None:
    data = written_files.get(filename)
    return None if data is None else data.decode(errors="replace").removesuffix("\n")


def build_probe(kind: str, answer: str | None, run: TaskRun) -> Probe:
    ratio = compute_pass_ratio(run.output, run.reward)
    return Probe(
        kind=str(kind),
        answer=None if answer is None else _truncate_middle(answer),
        reward=run.reward,
        reason=run.reason,
        pass_ratio=ratio.value,
        parsed=ratio.parsed,
        timed_out=run.timed_out,
        output=_truncate_middle(run.output),
    )


def _truncate_middle(text: str) -> str:
    half = MAX_OUTPUT_LENGTH // 2
    return text if len(text) <= MAX_OUTPUT_LENGTH else f"{text[:half]}\n[…]\n{text[-half:]}"
