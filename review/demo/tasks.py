"""The demo's tasks: one sound task, and others with faults that occur in public datasets."""

from sandbox.bundles import Files
from sandbox.verifiers.repair import build_sound_task

_REWARD_PATH = "/logs/verifier/reward.txt"

_SPACE_STRIPPING_VERIFIER = """#!/bin/bash
expected="{expected}"
given=$(tr -d ' ' < /app/answer.txt)
echo "The answer given is $given"
if [ "$given" = "$expected" ]; then echo 1 > {reward}; else echo 0 > {reward}; fi
"""

_PYTEST_VERIFIER = """#!/bin/bash
if python3 -m pytest /tests/test_state.py; then echo 1 > {reward}; else echo 0 > {reward}; fi
"""

_UNESCAPED_LITERAL_TEST = """from pathlib import Path


def test_answer_exists():
    assert Path("/app/answer.txt").is_file()


def test_answer_matches():
    expected_content = "{expected}"
    assert Path("/app/answer.txt").read_text().strip() == expected_content
"""

_SOLUTION_FILES = {"solution/solve.sh": '#!/bin/bash\necho "{expected}" > answer.txt\n'}
_FAULTY_TASK_FILES = {
    "drops_spaces": _SOLUTION_FILES | {"tests/test.sh": _SPACE_STRIPPING_VERIFIER},
    "pasted_into_python": _SOLUTION_FILES
    | {"tests/test.sh": _PYTEST_VERIFIER, "tests/test_state.py": _UNESCAPED_LITERAL_TEST},
}


def build_demo_task(question: str, expected: str, verifier: str) -> Files:
    sound_files = build_sound_task(f"{question}\n\nWrite only the answer in the file answer.txt.\n", expected)
    if verifier == "sound":
        return sound_files
    base_files = {name: data for name, data in sound_files.items() if not name.startswith(("tests/", "solution/"))}
    scripts = _FAULTY_TASK_FILES[verifier].items()
    return base_files | {
        name: script.format(expected=expected, reward=_REWARD_PATH).encode() for name, script in scripts
    }
