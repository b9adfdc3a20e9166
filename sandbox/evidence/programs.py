"""Re-runs an answer's programs in the sandbox and compares their output with the output that the answer claims."""

import json
import re
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Literal

import msgspec

from mathvet.errors import UnavailableError
from mathvet.translation import gettext as _
from sandbox.evidence.blocks import Program
from sandbox.evidence.outputs import is_same_output
from sandbox.evidence.results import Outcome, ProgramCheck
from sandbox.runners import Runner

MAX_PROGRAMS = 20
MAX_OUTPUT_LENGTH = 10_000
CPU_TIMEOUT_SECONDS = 10
WALL_TIMEOUT_SECONDS = 60

_NONDETERMINISTIC_CODE = re.compile(r"random|secrets|uuid|\btime\b|\b(?:now|today)\(")
_EXCEPTION_LINE = re.compile(r"^(?:\w+\.)*(?P<name>\w+)(?::|$)", re.MULTILINE)
_TIMEOUT_MESSAGE = re.compile(r"timed? ?out", re.IGNORECASE)


class _Report(msgspec.Struct):
    ending: Literal["finished", "fails", "times_out", "unsupported"]
    printed: str = ""
    value: str = ""
    error: str = ""

    @property
    def output(self) -> str:
        return "\n".join(filter(None, [self.printed.rstrip(), self.value]))


def check_programs(programs: list[Program], runner: Runner) -> list[ProgramCheck]:
    sources = [program.source for program in programs[:MAX_PROGRAMS]]
    reports = _run_programs(sources, runner)
    outcomes = [_classify_outcome(program, report) for program, report in zip(programs, reports, strict=False)]
    if Outcome.DIFFERS in outcomes and _NONDETERMINISTIC_CODE.search("\n".join(sources)):
        for index, (first, second) in enumerate(zip(reports, _run_programs(sources, runner), strict=False)):
            if outcomes[index] == Outcome.DIFFERS and first.output != second.output:
                outcomes[index] = Outcome.VARIES
    if Outcome.UNSUPPORTED in outcomes:
        # Later programs lack the state that the unsupported program would have created.
        for index in range(outcomes.index(Outcome.UNSUPPORTED), len(outcomes)):
            if outcomes[index] in (Outcome.FAILS, Outcome.DIFFERS):
                outcomes[index] = Outcome.UNSUPPORTED
    for index, (program, report) in enumerate(zip(programs[:-1], reports, strict=False)):
        if outcomes[index] in (Outcome.FAILS, Outcome.TIMES_OUT) and _is_failure_claimed(program.claimed or "", report):
            outcomes[index] = Outcome.RETRIED
    return [
        ProgramCheck(program.source, program.claimed, outcome, report.output[:MAX_OUTPUT_LENGTH], report.error)
        if report
        else ProgramCheck(program.source, program.claimed, Outcome.NOT_RUN)
        for program, report, outcome in zip_longest(programs, reports, outcomes)
    ]


def _classify_outcome(program: Program, report: _Report) -> Outcome:
    if report.ending != "finished":
        return Outcome(report.ending)
    if program.claimed is None:
        return Outcome.UNCLAIMED
    if len(report.output) > MAX_OUTPUT_LENGTH and len(program.claimed) > MAX_OUTPUT_LENGTH:
        return Outcome.TOO_LONG
    # A script shows only what it prints, and a notebook the last expression too. Either may be what is claimed.
    candidate_outputs = {report.output, report.printed.rstrip() or report.output}
    claimed = program.claimed[: 2 * MAX_OUTPUT_LENGTH]
    return Outcome.MATCHES if any(is_same_output(claimed, actual) for actual in candidate_outputs) else Outcome.DIFFERS


def _is_failure_claimed(claimed: str, report: _Report) -> bool:
    """Return whether the output `claimed` names the exception or the timeout in `report`."""
    if report.ending == "times_out":
        return bool(_TIMEOUT_MESSAGE.search(claimed))
    exception = _EXCEPTION_LINE.search(report.error)
    return bool(exception and exception["name"] in claimed)


def _run_programs(sources: list[str], runner: Runner) -> list[_Report]:
    request = json.dumps({"sources": sources, "seconds": CPU_TIMEOUT_SECONDS, "max_output": MAX_OUTPUT_LENGTH + 1})
    run = runner.run_python(_read_notebook_source(), {"programs.json": request.encode()}, WALL_TIMEOUT_SECONDS)
    startup_output, start_marker, lines = run.output.partition("started\n")
    if not start_marker:
        raise UnavailableError(_("Python did not start in the sandbox. %(output)s") % {"output": startup_output[-500:]})
    reports: list[_Report] = []
    for line in lines.split("\n")[: len(sources)]:
        try:
            reports.append(msgspec.json.decode(line, type=_Report))
        except msgspec.DecodeError:
            break
    if len(reports) < len(sources) and not (reports and reports[-1].ending == "times_out"):
        reports.append(_Report("times_out" if run.timed_out else "fails"))
    return reports


@cache
def _read_notebook_source() -> str:
    return Path(__file__).with_name("notebook.py").read_text(encoding="utf-8")
