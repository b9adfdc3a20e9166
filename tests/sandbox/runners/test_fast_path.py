"""The fast path's forked `python3` must give the same output as a new interpreter."""

import re
from contextlib import closing

import pytest

from sandbox.runners import Limits
from sandbox.runners.bubblewrap.cold import BubblewrapRunner
from sandbox.runners.bubblewrap.warm import WarmRunner
from tests.sandbox.task_factories import build_pytest_source, make_task

pytestmark = pytest.mark.no_database

SCRIPT = "python3 /tests/test_state.py"
PRINT_GLOBALS = "print(sorted(globals()))"
PRINT_FLAGS = """\
import sys
for name in dir(sys.flags):
    if not name.startswith(("_", "n_")) and not callable(value := getattr(sys.flags, name)):
        print(name, value)
"""
PROCESS_POOL = """\
import multiprocessing
def square(number):
    return number * number
if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        print(pool.map(square, [2, 3]))
"""
CASES = {
    "script globals": (SCRIPT, PRINT_GLOBALS),
    "command globals": (f"python3 -c '{PRINT_GLOBALS}'", ""),
    "script traceback": (SCRIPT, "print('before')\nprint(1 / 0)\n"),
    "command traceback": ("python3 -c 'value = 0\nprint(1 / value)'", ""),
    "indented command": ("python3 -c '\n  if True:\n    print(1)\n'", ""),
    "syntax error": (SCRIPT, "print(\n"),
    "syntax warning": (SCRIPT, "print('\\pi')\n"),
    "annotations": (SCRIPT, "import __main__\nvalue: int = 1\nprint(__main__.__annotations__)\n"),
    "flags": (SCRIPT, PRINT_FLAGS),
    "encodings": (SCRIPT, "import sys\nprint(sys.stdout.encoding, sys.stdout.errors, open(__file__).encoding, 'π')"),
    "lazy import": (SCRIPT, "import sys\nlazy import wave\nprint('wave' in sys.modules, wave.__name__)\n"),
    "process pool": (SCRIPT, PROCESS_POOL),
    "signal": (f"({SCRIPT}; echo $?) 2>/dev/null", "import os\nos.kill(os.getpid(), 15)\n"),
    "pytest": ("echo 41 > answer.txt; python3 -m pytest /tests/test_state.py", build_pytest_source("42")),
    "pytest without answer": ("pytest -rA /tests/test_state.py", build_pytest_source("42")),
}


@pytest.fixture(scope="module")
def runners():
    with closing(BubblewrapRunner(Limits())) as plain, closing(WarmRunner(Limits())) as fast:
        yield plain, fast


def get_output(runner, command, source):
    output = runner.run_task(make_task("42", f"{command}\necho exit $?\n", source), {}).output
    return re.sub(r"=* ([^=\n]*) in [\d.]+s =*|0x[\da-f]+", r"\1", output)


def test_python_is_forked_from_the_zygote(runners):
    source = "import sys\nprint('pytest' in sys.modules)\n"
    assert [get_output(runner, SCRIPT, source) for runner in runners] == ["False\nexit 0\n", "True\nexit 0\n"]


@pytest.mark.parametrize("case", CASES)
def test_output_equals_that_of_a_new_interpreter(runners, case):
    expected, actual = (get_output(runner, *CASES[case]) for runner in runners)
    assert actual == expected
