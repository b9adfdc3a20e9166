"""Parsing of Dockerfiles, shell scripts and task.toml. These tests start no sandbox."""

import subprocess

import pytest

from sandbox.runners import Limits, UnsupportedTaskError
from sandbox.runners.bubblewrap.cold import BubblewrapRunner
from sandbox.runners.dockerfile import parse_instructions
from sandbox.runners.packages import convert_to_offline
from sandbox.runners.shell import parse_script
from tests.sandbox.task_factories import DOCKERFILE, make_isolated_task

pytestmark = pytest.mark.no_database


@pytest.mark.parametrize(
    ("source", "expected", "names"),
    [
        ("sudo pip install -q 'SymPy>=1' >/dev/null && run", "true >/dev/null && run", ["sympy"]),
        (
            "if uvx -p 3.13 -w numpy,scipy pytest@8.4.1 -rA; then :; fi",
            "if pytest -rA; then :; fi",
            ["numpy", "pytest", "scipy"],
        ),
        (f"echo {'é' * 300}; pip install numpy", f"echo {'é' * 300}; true", ["numpy"]),
        ("cat <<'EOF'\npip install x\nEOF\necho 'apt-get update' # uvx y", None, []),
    ],
)
def test_installations_are_removed_from_scripts(source, expected, names):
    script = convert_to_offline(source.encode(), True)
    assert (script.source.decode(), script.packages.python_names) == (expected or source, names)


@pytest.mark.parametrize(
    "source",
    ["a|" * 50_000, "a=(" * 50_000, f"cat <<{'a' * 1015}\n", "<<a " * 300],
    ids=["pipeline", "arrays", "long-delimiter", "open-heredocs"],
)
def test_pathological_script_is_unsupported(source):
    with pytest.raises(UnsupportedTaskError, match="too complex"):
        parse_script(source.encode())


@pytest.mark.parametrize(
    "heredoc",
    [
        "<<EOF\nx='a\\b'\nprintf '%s\\n' \"$x\"\nEOF",
        "cat <<-'EOF'\n\ta\\b\n\tEOF",
        "<<EOF\n#!/bin/bash\nx=('a\\b')\necho \"${x[0]}\"\nEOF",
    ],
)
def test_run_heredoc_becomes_one_equivalent_line(heredoc):
    _from, run, workdir = map(str, parse_instructions(f"FROM ubuntu\nRUN {heredoc}\nWORKDIR /app"))
    assert "\n" not in run
    assert subprocess.check_output(["sh", "-c", run.removeprefix("RUN ")], text=True) == "a\\b\n"
    assert workdir == "WORKDIR /app"


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("environment/Dockerfile", f"{DOCKERFILE}RUN --mount=type=secret,id=a true", "BuildKit"),
        ("environment/Dockerfile", f"{DOCKERFILE}RUN <<EOF\ntrue", "not terminated"),
        ("environment/Dockerfile", f"{DOCKERFILE}RUN true > /app/input", "cannot follow"),
        ("environment/Dockerfile", f"{DOCKERFILE}RUN chmod 644 /app/run.sh", "cannot follow"),
        ("task.toml", '[environment]\ndocker_image = "example/python:1"', "cannot follow"),
        ("task.toml", '[verifier.environment]\ndocker_image = "python:3.12"', "must provide /tests/test.sh"),
        ("task.toml", "artifacts = [1]\n[verifier.environment]", "list of paths"),
        ("task.toml", '[environment]\nmemory_mb = "large"', "memory_mb"),
        ("tests/.harborignore", "*.sh", "excludes tests/test.sh"),
        ("tests/test.sh", "uvx ruff check", "network"),
        ("tests/test.sh", "uvx --with sympy==1.0 pytest", "sympy==1.0"),
    ],
)
def test_unsupported_reason_names_the_cause(name, content, reason):
    assert reason in BubblewrapRunner(Limits()).get_unsupported_reason(make_isolated_task() | {name: content.encode()})


def test_installation_is_unsupported_if_harbor_would_deny_the_network():
    files = make_isolated_task() | {
        "task.toml": b'[environment]\nnetwork_mode = "no-network"',
        "tests/test.sh": b"uvx pytest /tests",
    }
    assert "network" in BubblewrapRunner(Limits()).get_unsupported_reason(files)
