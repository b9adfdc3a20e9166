"""The cold-start runner: starts a new bubblewrap process for every run."""

import socket
from typing import Any

from mathvet.translation import gettext as _
from sandbox.runners.base import PROGRAM_DIRECTORY, Runner
from sandbox.runners.bubblewrap import process
from sandbox.runners.bubblewrap.environment import Environment, build_environment
from sandbox.runners.bubblewrap.layout import BIN_DIRECTORY, PYTHON_PATH, WARM_BIN_DIRECTORY
from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.steps import LOG_DIRECTORIES, Step, StepConfig, StepResult
from sandbox.runners.task import Task


class BubblewrapRunner(Runner):
    name = "bubblewrap"

    def get_description(self) -> str:
        return _("Each run starts Python afresh.")

    def close(self) -> None:
        pass

    def check_health(self) -> None:
        [result] = self._run_in_new_sandbox(
            [Step([PYTHON_PATH, "-c", "import iniconfig"], {}, StepConfig(30))], task=None
        )
        if result.exit_code != 0:
            raise process.build_sandbox_error(result.text.strip().rpartition("\n")[2])

    def _validate_task(self, task: Task) -> None:
        build_environment(task)
        if task.separate_verifier:
            environment = build_environment(task.separate_verifier)
            if "/tests/test.sh" not in {*environment.files, *task.separate_verifier.verifier_files}:
                raise UnsupportedTaskError(
                    _("The verifier's image must provide /tests/test.sh. Use the Docker runner.")
                )

    def _run_steps(self, steps: list[Step], task: Task | None) -> list[StepResult]:
        return self._run_in_new_sandbox(steps, task)

    def _run_in_new_sandbox(self, steps: list[Step], task: Task | None) -> list[StepResult]:
        host_socket, sandbox_socket = socket.socketpair()
        with host_socket, sandbox_socket:
            sandbox = process.start_sandbox("supervisor", sandbox_socket, self.limits)
            results = process.send_request(host_socket, build_request(steps, task))
        error_message = process.wait_for_exit(sandbox)
        if results is None:
            raise process.build_sandbox_error(error_message)
        return results


def build_request(steps: list[Step], task: Task | None, warm: bool = False) -> dict[str, Any]:
    environment = build_environment(task) if task else Environment(workdir=PROGRAM_DIRECTORY)
    if warm:
        environment.variables["PATH"] = environment.variables["PATH"].replace(
            BIN_DIRECTORY, f"{WARM_BIN_DIRECTORY}:{BIN_DIRECTORY}"
        )
    return {
        "workdir": environment.workdir,
        "folders": [environment.workdir, environment.variables["HOME"], *LOG_DIRECTORIES, *environment.directories],
        "files": environment.files,
        "steps": [
            {
                "command": step.command,
                "files": dict(step.files),
                "seconds": step.config.seconds,
                "memory_mb": step.config.memory_mb,
                "variables": {**environment.variables, **step.config.variables},
                "keep": step.capture_mode,
            }
            for step in steps
        ],
    }
