"""Wraps a verifier that has its own matching rules, so that its reward is unchanged and its output is graded."""

import re

from sandbox.bundles import Files
from sandbox.verifiers.repair import parsing
from sandbox.verifiers.repair.eligibility import find_pytest_config
from sandbox.verifiers.repair.parsing import ORIGINAL_TEST_SH_PATH, TEST_PY_PATH, TEST_SH_PATH
from sandbox.verifiers.repair.scripts import read_template, write_scripts, write_solution

REWARD_TEST_PATH = "tests/test_reward.py"

_SHEBANG = re.compile(r"#! ?([\w/ .-]+)\n")
# A verifier that runs pytest has a graded signal, and one that reads its own output depends on where that is written.
_UNWRAPPABLE_CODE = re.compile(r"^[^#\n]*?(?:pytest|test-stdout)", re.MULTILINE)


def is_wrappable(files: Files) -> bool:
    """Return whether `files` has a verifier that grades the answer file, and that a wrapper would not affect."""
    script = parsing.read_script(files, TEST_SH_PATH)
    if not script or _UNWRAPPABLE_CODE.search(script) or (script.startswith("#!") and not _SHEBANG.match(script)):
        return False
    if find_pytest_config(files) or files.keys() & {ORIGINAL_TEST_SH_PATH, REWARD_TEST_PATH}:
        return False
    filename = parsing.get_answer_filename(files).encode()
    unused_paths = set() if "test_state" in script else {TEST_PY_PATH}
    return any(filename in files[name] for name in files.keys() - unused_paths if name.startswith("tests/"))


def wrap_verifier(files: Files) -> Files:
    shebang = _SHEBANG.match(parsing.read_script(files, TEST_SH_PATH))
    wrapper = read_template("wrapper.sh.txt").replace(b"/bin/bash", shebang[1].encode() if shebang else b"/bin/bash")
    scripts = {TEST_SH_PATH: wrapper, REWARD_TEST_PATH: read_template("test_reward.py.txt")}
    wrapped_files = write_scripts(files, scripts) | {ORIGINAL_TEST_SH_PATH: files[TEST_SH_PATH]}
    solution_output, answer = parsing.parse_solution_output(files), parsing.parse_expected_answer(files)
    if solution_output and solution_output.is_interpolated and answer:
        return write_solution(wrapped_files, answer)
    return wrapped_files
