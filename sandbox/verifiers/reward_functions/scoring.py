"""Calls a reward function in the sandbox on replies to rows, and derives findings from the rewards."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from mathvet.errors import UnavailableError, UserError
from mathvet.translation import gettext as _
from sandbox.runners import Runner
from sandbox.runners.bubblewrap.inside.capture import OUTPUT_EDGE_BYTES
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.reward_functions.answers import list_equivalent_answers, list_wrong_answers

REWARD_AUDIT_VERSION = 1
FINDINGS = (Finding.UNSOLVABLE, Finding.ACCEPTS_WRONG, Finding.NO_REWARD, Finding.TIMEOUT)
PLACEHOLDER = "{answer}"
COMMON_TEMPLATES = (
    "\\boxed{{answer}}",
    "Answer: \\boxed{{answer}}",
    "Answer: {answer}",
    "#### {answer}",
    "<answer>{answer}</answer>",
    PLACEHOLDER,
)
CALL_TIMEOUT_SECONDS = 10
RUN_SECONDS = 20  # a sandbox returns its rows after this time, so that the job can report progress
MAX_STORED_REPLY_LENGTH = 300
REWARD_TOLERANCE = 1e-6

CallKind = Literal["reference", "wrong", "blank", "equivalent"]


class RewardCode(NamedTuple):
    source: str
    function_name: str  # empty to detect it
    template: str


class Row(NamedTuple):
    question: str
    reference: str
    columns: dict[str, Any]


class Call(msgspec.Struct, omit_defaults=True):
    kind: CallKind = "reference"
    reply: str = ""
    reward: float | None = None
    error: str = ""
    timed_out: bool = False

    def earns(self, full_reward: float) -> bool:
        return self.reward is not None and self.reward >= full_reward - REWARD_TOLERANCE

    def get_finding(self, full_reward: float) -> Finding | None:
        if self.kind == "equivalent":
            return None
        if self.reward is None:
            return Finding.TIMEOUT if self.timed_out else Finding.NO_REWARD
        if self.kind == "reference":
            return None if self.earns(full_reward) else Finding.UNSOLVABLE
        return Finding.ACCEPTS_WRONG if self.earns(full_reward) else None


def score_rows(runner: Runner, code: RewardCode, rows: Sequence[Row]) -> Iterator[list[Call]]:
    """Yield the calls of each of `rows`, the reference's first. Raise UserError if `code` cannot be loaded."""
    done_count = 0
    while done_count < len(rows):
        row_calls = _run_harness(runner, code, rows[done_count:])
        done_count += len(row_calls)
        yield from row_calls


def list_separating_rewards(row_calls: Sequence[list[Call]]) -> list[float]:
    """Return the reference's reward for each row where it exceeds the reward of the unrelated wrong answer."""
    pairs = ((calls[0].reward, calls[1].reward) for calls in row_calls if len(calls) > 1)
    return [right for right, wrong in pairs if right is not None and wrong is not None and right > wrong]


def detect_template(runner: Runner, code: RewardCode, rows: Sequence[Row]) -> str:
    """Return the first of COMMON_TEMPLATES that works on most of `rows`, else the one that works on the most."""
    counts = {}
    for template in COMMON_TEMPLATES:
        row_calls = list(score_rows(runner, code._replace(template=template), rows))
        counts[template] = len(list_separating_rewards(row_calls))
        if 2 * counts[template] >= len(rows):
            break
        rows = [row for row, calls in zip(rows, row_calls, strict=True) if not calls[-1].timed_out]
    return max(counts, key=counts.__getitem__)


def _list_replies(template: str, reference: str) -> list[tuple[CallKind, str]]:
    answers: list[tuple[CallKind, str]] = [("reference", reference)]
    answers += [("wrong", answer) for answer in list_wrong_answers(reference)]
    answers.append(("blank", ""))
    replies = [(kind, template.replace(PLACEHOLDER, answer)) for kind, answer in answers]
    if template != PLACEHOLDER:
        replies.append(("blank", ""))
    replies += [("equivalent", template.replace(PLACEHOLDER, text)) for text in list_equivalent_answers(reference)]
    return replies


def _run_harness(runner: Runner, code: RewardCode, rows: Sequence[Row]) -> list[list[Call]]:
    """Return the calls of the rows that one sandbox finished, which are at least the first."""
    replies = [_list_replies(code.template, row.reference) for row in rows]
    request = {
        "function_name": code.function_name,
        "call_seconds": CALL_TIMEOUT_SECONDS,
        "run_seconds": min(RUN_SECONDS, runner.limits.seconds / 4),
        "max_output_bytes": OUTPUT_EDGE_BYTES,  # a runner truncates output that exceeds twice this size
        "rows": [
            row._asdict() | {"replies": [reply for _kind, reply in row_replies]}
            for row, row_replies in zip(rows, replies, strict=True)
        ],
    }
    files = {"request.json": json.dumps(request).encode(), "reward_function.py": code.source.encode()}
    run = runner.run_python(_read_harness_source(), files, runner.limits.seconds)
    startup_output, start_marker, output = run.output.partition("started\n")
    if not start_marker:
        raise UnavailableError(_("Python did not start in the sandbox. %(output)s") % {"output": startup_output[-500:]})
    lines = output.split("\n")[:-1]
    _check_load_report(lines[0] if lines else None)
    row_calls = [msgspec.json.decode(line, type=list[Call]) for line in lines[1:]]
    # If the sandbox stopped during a later row, the next run retries that row as its first.
    row_calls = row_calls or [[Call(timed_out=run.timed_out, error=_("The sandbox stopped at one of its limits."))]]
    for calls, row_replies in zip(row_calls, replies, strict=False):
        for call, (kind, reply) in zip(calls, row_replies, strict=False):
            call.kind, call.reply = kind, reply[:MAX_STORED_REPLY_LENGTH].encode(errors="replace").decode()
    return row_calls


def _check_load_report(line: str | None) -> None:
    if line is None:
        raise UserError(_("Importing the reward file exited, or exceeded a limit of the sandbox."))
    report = json.loads(line)
    if "error" in report:
        raise UserError(_("The reward file cannot be imported in the sandbox. %(error)s") % report)
    if candidates := report.get("candidates"):
        raise UserError(_("Name the function to audit, one of: %(names)s.") % {"names": ", ".join(candidates)})
    if "function_name" not in report:
        raise UserError(_("The reward file has no function with a signature of verl, TRL or OpenRLHF."))


@cache
def _read_harness_source() -> str:
    return Path(__file__).with_name("harness.py").read_text(encoding="utf-8")
