"""The steps that a runner executes inside one sandbox, and their results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

LOG_DIRECTORIES = ("/logs/agent", "/logs/artifacts", "/logs/verifier")
# The limit that stopped a step. "room" means that disk space or the process limit was exhausted.
StopReason = Literal["time", "memory", "output", "room"]


@dataclass(frozen=True)
class StepConfig:
    seconds: float
    variables: Mapping[str, str] = field(default_factory=dict)
    memory_mb: int | None = None  # the task's own limit, which counts if it is below the sandbox's


@dataclass(frozen=True)
class Step:
    command: list[str]
    # written before the command runs; relative paths start at the working directory
    files: Mapping[str, bytes]
    config: StepConfig
    capture_mode: Literal["written", "rewards", None] = None  # which files to return in StepResult.files


@dataclass(frozen=True)
class StepResult:
    output: bytes = b""
    exit_code: int | None = None
    stop_reason: StopReason | None = None
    files: Mapping[str, bytes | None] = field(default_factory=dict)  # None for a link, or a file too large

    @property
    def text(self) -> str:
        # PostgreSQL cannot store NUL.
        return self.output.decode(errors="replace").replace("\0", "\ufffd")
