"""The interface of a runner, and Harbor's contract for a run, which is the same in every sandbox."""

import enum
import logging
import re
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from mathvet.errors import UnavailableError, UserError
from mathvet.translation import gettext as _
from sandbox.runners import artifacts
from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.limits import Limits
from sandbox.runners.rewards import RewardError, read_reward
from sandbox.runners.steps import Step, StepConfig, StepResult, StopReason
from sandbox.runners.task import Files, Task, read_task

__all__ = [
    "OWN_SOLUTION",
    "Attempt",
    "Files",
    "ProgramRun",
    "Runner",
    "TaskRun",
    "UnsupportedTaskError",
    "convert_errors",
]

logger = logging.getLogger(__name__)

PROGRAM_DIRECTORY = "/app"
_READ_ONLY_MESSAGE = "Read-only file system"
_RESOURCE_ERROR = re.compile(r"\bMemoryError\b|Cannot allocate memory|No space left on device|\d Killed  ")
_IMPORT_ERROR = re.compile(r"^(?:E +)?((?:ModuleNotFound|Import)Error: .*)", re.MULTILINE)
# Harbor redirects the verifier's output to this file, and training reads it from there.
_OUTPUT_PATH = "/logs/verifier/test-stdout.txt"
_REDIRECTED_VERIFIER = ["bash", "-c", f"/tests/test.sh > {_OUTPUT_PATH} 2>&1; cat {_OUTPUT_PATH}"]


class _Solution(enum.Enum):
    OWN = enum.auto()


OWN_SOLUTION = _Solution.OWN
# The task's own solve.sh, or files to write to the working directory instead (empty for no answer).
Attempt = _Solution | Files


@dataclass(frozen=True)
class TaskRun:
    reward: float | None
    reason: str  # why there is no reward; empty when there is one
    output: str  # the verifier's stdout and stderr, in the order written
    timed_out: bool
    seconds: float
    # Files that the task's solution added or changed in the working directory, by relative path. Small files only.
    written_files: Mapping[str, bytes] = field(default_factory=dict)
    solution_output: str = ""


@dataclass(frozen=True)
class ProgramRun:
    output: str  # stdout and stderr, in the order written
    exit_code: int | None  # None when a limit stopped the program
    timed_out: bool


@contextmanager
def convert_errors(runner_name: str) -> Iterator[None]:
    """Log an unexpected exception and raise it as Unavailable, whose message jobs, commands and pages show."""
    try:
        yield
    except UserError, UnsupportedTaskError:
        raise
    except Exception as error:
        logger.exception("The %s sandbox failed", runner_name)
        cause = "".join(traceback.format_exception_only(error)).strip()
        message = _("The %(name)s sandbox failed (%(cause)s).")
        raise UnavailableError(message % {"name": runner_name, "cause": cause}) from error


class Runner(ABC):
    """A thread-safe sandbox. A sandbox failure raises UnavailableError and is never reported as a run's result."""

    name: str
    uses_task_image = False  # whether runs have the programs and packages of the image that the task names

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    def get_unsupported_reason(self, files: Files) -> str | None:
        """Return why this runner cannot run the task in `files` accurately, or None if it can."""
        try:
            self._read_task(files)
        except UnsupportedTaskError as error:
            return str(error)
        return None

    def run_task(self, files: Files, attempt: Attempt) -> TaskRun:
        """Apply `attempt`, then run the verifier. Raise UnsupportedTaskError if the result would be misleading."""
        task = self._read_task(files)
        if attempt is OWN_SOLUTION and "/solution/solve.sh" not in task.solution_files:
            raise UnsupportedTaskError(_("The task has no solution/solve.sh."))
        start_time = time.monotonic()
        with convert_errors(self.name):
            solution_result, verifier_result = self._run_attempt(task, attempt)
        # The audit takes a low reward in these runs to mean that the task is unsolvable.
        should_pass = attempt is OWN_SOLUTION or "solution/solve.sh" not in files
        reward, reason = None, ""
        if solution_result.stop_reason:
            reason = _("The solution was stopped. %(why)s") % {
                "why": self._format_stop_reason(solution_result.stop_reason, task.solution.seconds)
            }
        elif verifier_result.stop_reason:
            explanation = self._format_stop_reason(verifier_result.stop_reason, task.verifier.seconds)
            reason = _("The verifier was stopped. %(why)s") % {"why": explanation}
        else:
            try:
                reward = read_reward(verifier_result.files, should_pass=should_pass)
            except RewardError as error:
                reason = str(error)
        if (reward or 0) < 1:
            self._check_failure_cause(solution_result, task.solution, should_pass)
            self._check_failure_cause(verifier_result, task.verifier, should_pass)
        return TaskRun(
            reward=reward,
            reason=reason,
            output=verifier_result.text,
            timed_out="time" in (solution_result.stop_reason, verifier_result.stop_reason),
            seconds=time.monotonic() - start_time,
            written_files={name: content for name, content in solution_result.files.items() if content is not None},
            solution_output=solution_result.text,
        )

    def run_python(self, source: str, files: Files | None = None, timeout: float = 10) -> ProgramRun:
        """Run `source` as program.py, beside `files`, with sympy, numpy, scipy and math-verify importable."""
        input_files = _validate_relative_paths({**(files or {}), "program.py": source.encode(errors="replace")})
        config = StepConfig(min(timeout, self.limits.seconds))
        with convert_errors(self.name):
            [result] = self._run_steps([Step(["python3", "program.py"], input_files, config)], task=None)
        return ProgramRun(
            result.text, None if result.stop_reason else result.exit_code, timed_out=result.stop_reason == "time"
        )

    @abstractmethod
    def get_description(self) -> str:
        """Return a one-line description of this runner for `mathvet doctor`."""

    @abstractmethod
    def close(self) -> None:
        """Release the processes and connections that the runner keeps between runs."""

    @abstractmethod
    def _validate_task(self, task: Task) -> None:
        """Raise UnsupportedTaskError if this sandbox cannot provide the environment of `task`."""

    @abstractmethod
    def _run_steps(self, steps: list[Step], task: Task | None) -> list[StepResult]:
        """Run `steps` in one new sandbox until one exceeds a limit. If `task` is None, run in PROGRAM_DIRECTORY."""

    def _read_task(self, files: Files) -> Task:
        with convert_errors(self.name):
            task = read_task(files, self.limits)
            self._validate_task(task)
        return task

    def _run_attempt(self, task: Task, attempt: Attempt) -> tuple[StepResult, StepResult]:
        """Return the results of the solution and of the verifier. A step that did not run has an empty result."""
        solution_steps, answer_files = [], {}
        if attempt is OWN_SOLUTION:
            config = self._cap_timeout(task.solution)
            solution_steps.append(Step(["/solution/solve.sh"], task.solution_files, config, capture_mode="written"))
        else:
            answer_files = dict(_validate_relative_paths(attempt))
        if task.separate_verifier:
            last_step = artifacts.build_collect_step(task.artifacts, answer_files)
        else:
            last_step = self._build_verifier_step(task, answer_files)
        results = self._run_steps([*solution_steps, last_step], task)
        solution_result = results[0] if solution_steps else StepResult()
        if solution_result.stop_reason:
            return solution_result, StepResult()
        if verifier_task := task.separate_verifier:
            restore_step = artifacts.build_restore_step(task.artifacts, results[-1])
            results = self._run_steps([restore_step, self._build_verifier_step(verifier_task, {})], verifier_task)
            artifacts.check_transfer(results[0])
        return solution_result, results[-1]

    def _build_verifier_step(self, task: Task, answer_files: Files) -> Step:
        # A pipe keeps the output of a run that is stopped, so the file is used only if the verifier refers to it.
        uses_file = any(name.startswith("tests/") and b"test-stdout" in data for name, data in task.files.items())
        return Step(
            _REDIRECTED_VERIFIER if uses_file else ["/tests/test.sh"],
            {**answer_files, **task.verifier_files},
            self._cap_timeout(task.verifier),
            capture_mode="rewards",
        )

    def _cap_timeout(self, config: StepConfig) -> StepConfig:
        return replace(config, seconds=min(config.seconds, self.limits.seconds))

    def _check_failure_cause(self, result: StepResult, config: StepConfig, should_pass: bool) -> None:
        """Raise UnsupportedTaskError if the step may have failed only because this sandbox differs from Harbor's."""
        if result.stop_reason == "time":
            if config.seconds > self.limits.seconds:
                message = _("The task may run longer than this sandbox's %(seconds)d s. Raise MATHVET_SANDBOX_SECONDS.")
                raise UnsupportedTaskError(message % vars(self.limits))
        elif result.stop_reason or _RESOURCE_ERROR.search(result.text):
            if should_pass or config.memory_mb:
                message = _(
                    "The run reached a limit on memory (%(memory_mb)d MiB), disk space, processes or output. "
                    "Check memory_mb in task.toml and the MATHVET_SANDBOX settings."
                )
                memory_mb = min(config.memory_mb or self.limits.memory_mb, self.limits.memory_mb)
                raise UnsupportedTaskError(message % {"memory_mb": memory_mb})
        elif should_pass and _READ_ONLY_MESSAGE in result.text:
            raise UnsupportedTaskError(_("The task writes to a folder that is read-only in this sandbox."))
        elif should_pass and not self.uses_task_image and (error := _IMPORT_ERROR.search(result.text)):
            message = _("An import failed that may work in the task's own image: %(error)s")
            raise UnsupportedTaskError(message % {"error": error[1][:120]})

    def _format_stop_reason(self, stop_reason: StopReason, timeout: float) -> str:
        return {
            "time": _("It ran past its limit of %(seconds)g s."),
            "memory": _("It used more than %(memory_mb)d MiB of memory."),
            "output": _("It printed more than %(output_mb)d MiB."),
            "room": _("The run had used up or damaged its disk space, or had used up its processes."),
        }[stop_reason] % {**vars(self.limits), "seconds": timeout}


def _validate_relative_paths(files: Files) -> Files:
    for name in files:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise UserError(_("“%(name)s” is not a path inside the working directory.") % {"name": name})
    return files
