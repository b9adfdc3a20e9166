"""Factories for small tasks in the formats of public task sets, including their defects."""

import io
import json
import tarfile

from sandbox.bundles import pack_bundle

REWARD_PATH = "/logs/verifier/reward.txt"
DOCKERFILE = "FROM ubuntu:24.04\nWORKDIR /app\nRUN apt-get update && apt-get install -y python3 python3-pytest\n"
ISOLATED_PYTEST_COMMAND = "python3 -I -m pytest --tb=no -rN /tests/test_state.py"


def build_reward_script(command):
    return f"{command} && echo 1 > {REWARD_PATH} || echo 0 > {REWARD_PATH}\n"


def build_pytest_source(answer):
    return (
        "import os\n\n\n"
        "def test_file():\n"
        '    assert os.path.exists("/app/answer.txt")\n\n\n'
        "def test_value():\n"
        f'    expected_content = "{answer}"\n'
        '    found = open("/app/answer.txt").read().strip()\n'
        '    assert found == expected_content, f"the file holds {found}"\n'
    )


def make_task(answer, test_sh, tests=None, question="What is the value?", timeout=30):
    """Return the files of a task whose scripts interpolate `answer` between quotes, unescaped."""
    texts = {
        "task.toml": f'version = "1.0"\n\n[verifier]\ntimeout_sec = {timeout}\n',
        "instruction.md": f"{question}\n\nWrite the answer to answer.txt.\n",
        "environment/Dockerfile": DOCKERFILE,
        "solution/solve.sh": f'#!/bin/bash\necho "{answer}" > answer.txt\n',
        "tests/test.sh": f"#!/bin/bash\n{test_sh}",
        "tests/test_state.py": build_pytest_source(answer) if tests is None else tests,
    }
    return {name: text.encode() for name, text in texts.items()}


def make_v1_task(answer="42", **options):
    """Return a task that compares in bash and strips spaces from the submitted answer only."""
    script = (
        f'expected="{answer}"\nfound=$(cat /app/answer.txt | tr -d \' \')\necho "The file holds $found"\n'
    ) + build_reward_script('[ -f /app/answer.txt ] && [ "$found" = "$expected" ]')
    return make_task(answer, script, **options)


def make_v2_task(answer="42", **options):
    """Return a task that runs pytest, which prints the submitted answer. Python parses backslashes in `answer` as
    escapes.
    """
    return make_task(answer, build_reward_script("python3 -m pytest /tests/test_state.py"), **options)


def make_v3_task(answer="42", **options):
    """Return a task whose verifier prints nothing and stores `answer` as a JSON string."""
    tests = (
        f"import os, sys\n\nEXPECTED = {json.dumps(answer)}\n"
        'if not os.path.exists("/app/answer.txt"):\n    sys.exit(1)\n'
        'if open("/app/answer.txt").read().strip() != EXPECTED:\n    sys.exit(1)\n'
    )
    return make_task(answer, build_reward_script("python3 /tests/test_state.py"), tests, **options)


def make_keyless_task(solution_text):
    """Return a task whose verifier checks only that the answer file exists, and whose solution is a here-document."""
    files = make_task("", build_reward_script("test -f /app/answer.txt"), "")
    return files | {"solution/solve.sh": f"#!/bin/bash\ncat > answer.txt <<'EOF'\n{solution_text}\nEOF\n".encode()}


def make_tolerant_task(answer):
    """Return a task whose verifier prints nothing, ignores units and allows a difference of 0.01."""
    tests = (
        f"import re, sys\n\nEXPECTED = {json.dumps(answer)}\n"
        'texts = (EXPECTED, open("/app/answer.txt").read())\n'
        'expected, given = (float(re.sub(r"[$a-z]", "", text)) for text in texts)\n'
        "sys.exit(abs(expected - given) > 0.01)\n"
    )
    return make_task(answer, build_reward_script("python3 /tests/test_state.py 2>/dev/null"), tests)


def make_isolated_task(answer="42", **options):
    """Return a task that is sound provided that shell and Python quoting do not alter `answer`."""
    return make_task(answer, build_reward_script(ISOLATED_PYTEST_COMMAND), **options)


def build_tar(*members, mode="w:gz"):
    """Return a tar archive of `members`, (name, bytes) pairs or TarInfo entries, without bundle validation."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                tar.addfile(member)
            else:
                entry = tarfile.TarInfo(member[0])
                entry.size = len(member[1])
                tar.addfile(entry, io.BytesIO(member[1]))
    return buffer.getvalue()


def make_link_entry(name, target, kind=tarfile.SYMTYPE):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname = kind, target
    return entry


def write_parquet(path, tasks):
    """`tasks` maps each task's path to its files, or to the bytes of its bundle."""
    import pyarrow
    import pyarrow.parquet

    bundles = [pack_bundle(files) if isinstance(files, dict) else files for files in tasks.values()]
    pyarrow.parquet.write_table(pyarrow.table({"path": list(tasks), "task_binary": bundles}), path)
    return path
