"""Reads a task's expected answer and replaces its verifier with a sound one. Task code is parsed, never run."""

from sandbox.verifiers.repair.eligibility import RepairError
from sandbox.verifiers.repair.parsing import get_answer_filename, parse_answer_copies, parse_expected_answer
from sandbox.verifiers.repair.rewriting import (
    RepairMethod,
    build_sound_task,
    get_repair_method,
    repair_task,
    replace_expected_answer,
)

__all__ = [
    "RepairError",
    "RepairMethod",
    "build_sound_task",
    "get_answer_filename",
    "get_repair_method",
    "parse_answer_copies",
    "parse_expected_answer",
    "repair_task",
    "replace_expected_answer",
]
