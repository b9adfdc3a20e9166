"""Runs a known task and a known program the way that audits and evidence do, for `mathvet doctor`."""

from mathvet.errors import UnavailableError
from mathvet.translation import gettext as _
from sandbox.evidence.blocks import find_programs
from sandbox.evidence.programs import check_programs
from sandbox.evidence.results import Outcome
from sandbox.runners import OWN_SOLUTION, Runner, UnsupportedTaskError
from sandbox.runners.docker.build_specs import _PROGRAM_IMAGE

_MAX_OUTPUT_LENGTH = 500
_TASK = {
    "task.toml": b'version = "1.0"\n',
    "instruction.md": b"Write 42 to answer.txt.\n",
    "environment/Dockerfile": f"FROM {_PROGRAM_IMAGE}\nWORKDIR /app\nRUN pip install pytest\n".encode(),
    "solution/solve.sh": b"#!/bin/bash\necho 42 > answer.txt\n",
    "tests/test.sh": b"#!/bin/bash\npython3 -m pytest /tests/test_state.py && echo 1 > /logs/verifier/reward.txt\n",
    "tests/test_state.py": b"def test_answer():\n    assert open('/app/answer.txt').read().strip() == '42'\n",
}
_ANSWER = """\
```python
import math_verify, numpy, scipy.optimize, sympy
print(sympy.sqrt(1764))
```
```output
42
```
"""


def check_runner(runner: Runner) -> None:
    """Raise Unavailable, with the run's output, unless `runner` gives the expected result for both."""
    try:
        run = runner.run_task(_TASK, OWN_SOLUTION)
    except UnsupportedTaskError as reason:
        raise UnavailableError(str(reason)) from reason
    if run.reward != 1:
        raise _build_error(f"{run.solution_output} {run.output} {run.reason}")
    [check] = check_programs(find_programs(_ANSWER), runner)
    if check.outcome != Outcome.MATCHES:
        raise _build_error(check.error or check.outcome)


def _build_error(output: str) -> UnavailableError:
    message = _("The sandbox's self-test failed: %(output)s")
    return UnavailableError(message % {"output": output.strip()[-_MAX_OUTPUT_LENGTH:]})
