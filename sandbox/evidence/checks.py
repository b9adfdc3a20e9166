"""Runs every check that applies to one answer."""

from mathvet.math.final_answer import check_final_answer
from sandbox.evidence.blocks import find_programs
from sandbox.evidence.programs import check_programs
from sandbox.evidence.results import Evidence
from sandbox.runners import get_runner


def compute_evidence(answer: str, reference_answer: str) -> Evidence:
    """Return the evidence for `answer`. Raise UnavailableError if it contains a program and no sandbox is available."""
    has_both = answer.strip() and reference_answer.strip()
    final_answer = check_final_answer(answer, reference_answer) if has_both else None
    programs = find_programs(answer)
    if not programs:
        return Evidence([], final_answer)
    runner = get_runner()
    return Evidence(check_programs(programs, runner), final_answer, runner.name)
