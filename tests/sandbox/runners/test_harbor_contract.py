"""Every runner either reproduces Harbor 0.32's behaviour or reports the task as unsupported."""

from dataclasses import replace

import pytest

from sandbox.runners import OWN_SOLUTION, UnsupportedTaskError
from sandbox.verifiers.probing.analysis import audit_task
from tests.sandbox.task_factories import DOCKERFILE, REWARD_PATH, build_reward_script, make_isolated_task, make_task

pytestmark = pytest.mark.no_database

SEPARATE_TOML = """\
artifacts = ["/app/answer.txt", {source = "/app/evidence", exclude = ["*.tmp"]}]
[verifier]
environment_mode = "separate"
"""
UVX_PREAMBLE = """\
set -e
apt-get update
apt-get install -y curl
curl -LsSf https://astral.sh/uv/0.9.7/install.sh | sh
source "$HOME/.local/bin/env"
"""


def replace_files(files, texts):
    """Return `files` updated with `texts`. A value of None deletes the file."""
    updated = files | {name: text and text.encode() for name, text in texts.items()}
    return {name: content for name, content in updated.items() if content is not None}


def run_script(runner, script, texts):
    return runner.run_task(replace_files(make_task("42", script), texts), OWN_SOLUTION)


def list_rewards(runner, files):
    return [runner.run_task(files, attempt).reward for attempt in (OWN_SOLUTION, {"answer.txt": b"41"})]


def test_docker_image_takes_precedence_over_dockerfile(runner):
    texts = {
        "task.toml": '[environment]\ndocker_image = "python:3.12"\nworkdir = "/app"',
        "environment/Dockerfile": "FROM ubuntu\nRUN false\n",
        "environment/data.txt": "7",
    }
    assert run_script(runner, "ls", texts).output == "answer.txt\n"


def test_environment_directory_is_uploaded_without_dockerfile(runner):
    texts = {
        "task.toml": '[environment]\ndocker_image = "python:3.12"\nworkdir = "/work"',
        "environment/Dockerfile": None,
        "environment/data/input.txt": "7",
    }
    assert run_script(runner, "cat /work/data/input.txt", texts).output == "7"


def test_log_directories_and_output_file_exist(runner):
    script = "ls /logs\necho marker\n" + build_reward_script("grep -q marker /logs/verifier/test-stdout.txt")
    run = run_script(runner, script, {})
    assert (run.output, run.reward) == ("agent\nartifacts\nverifier\nmarker\n", 1)


def test_harborignore_excludes_files(runner):
    texts = {
        "tests/.harborignore": "*.py\ncache/\n",
        "tests/cache/.harborignore": "!entry",
        "tests/cache/entry": "1",
        "tests/unit/.harborignore": "!kept.py",
        "tests/unit/kept.py": "1",
        "solution/.harborignore": "notes.md",
        "solution/notes.md": "1",
    }
    output = run_script(runner, "find /tests /solution -type f | sort", texts).output
    assert output.split() == ["/solution/solve.sh", "/tests/test.sh", "/tests/unit/kept.py"]


def test_sandbox_timeout_below_the_tasks_is_unsupported(runner, monkeypatch):
    monkeypatch.setattr(runner, "limits", replace(runner.limits, seconds=1))
    with pytest.raises(UnsupportedTaskError, match="MATHVET_SANDBOX_SECONDS"):
        runner.run_task(make_task("42", "sleep 9", timeout=600), {})


@pytest.mark.parametrize(("task_mb", "allocated_mb", "limit_mb"), [(4096, 500, 400), (64, 128, 64)])
def test_memory_limit_is_the_lower_one_and_never_a_finding(runner, task_mb, allocated_mb, limit_mb):
    command = f"python3 -c 'import time; data = b\"x\" * ({allocated_mb} << 20); time.sleep(2)'"
    with pytest.raises(UnsupportedTaskError, match=rf"memory \({limit_mb} MiB\)"):
        run_script(runner, build_reward_script(command), {"task.toml": f"[environment]\nmemory_mb = {task_mb}"})


def test_dockerfile_with_heredocs_cache_mount_and_chmod(runner):
    dockerfile = DOCKERFILE + (
        "RUN --mount=type=cache,target=/root/.cache <<EOF\nmkdir -p /app/data\nchmod 755 /app/data\nEOF\n"
        "COPY --chmod=755 <<'END' /app/data/input.txt\nFROM $here\nEND\n"
        "ENV NAME=value\n"
    )
    run = run_script(runner, "cat data/input.txt; echo $NAME", {"environment/Dockerfile": dockerfile})
    assert run.output == "FROM $here\nvalue\n"


def test_uvx_preamble_runs_offline(runner):
    command = "uvx \\\n  --with pytest==8.4.1 \\\n  pytest /tests/test_state.py -rA"
    assert list_rewards(runner, make_task("42", UVX_PREAMBLE + build_reward_script(command))) == [1, 0]


def test_ctrf_report_is_written(runner):
    if runner.name == "docker":
        pytest.skip("Installing the plugin in an image needs PyPI")
    script = "uvx --with pytest-json-ctrf==0.3.5 pytest --ctrf /logs/verifier/ctrf.json /tests/test_state.py\n"
    script += build_reward_script("grep -q '\"passed\": 2' /logs/verifier/ctrf.json")
    assert list_rewards(runner, make_task("42", script)) == [1, 0]


def test_separate_verifier_receives_only_artifacts(runner):
    files = replace_files(
        make_task(
            "42", "find /app /logs/artifacts -type f | sort\n" + build_reward_script("grep -q 42 /app/answer.txt")
        ),
        {
            "task.toml": SEPARATE_TOML,
            "tests/Dockerfile": "FROM python:3.12-slim\nCOPY test.sh /tests/\nCOPY test.sh /app/evidence/stale\n",
            "solution/solve.sh": "echo 42 >answer.txt; mkdir evidence; touch d evidence/{a,b.tmp} /logs/artifacts/c",
        },
    )
    run = runner.run_task(files, OWN_SOLUTION)
    assert (run.reward, run.output.split()) == (1, ["/app/answer.txt", "/app/evidence/a", "/logs/artifacts/c"])
    assert [runner.run_task(files, attempt).reward for attempt in ({"answer.txt": b"42"}, {})] == [1, 0]


def test_separate_verifier_without_dockerfile_uses_a_new_solver_environment(runner):
    texts = {"task.toml": "[verifier.environment]\nmemory_mb = 300"}
    run = run_script(runner, f"pwd; ls; echo 1 > {REWARD_PATH}", texts)
    assert (run.output, run.reward) == ("/app\n", 1)


def test_oversized_artifacts_are_unsupported(runner):
    texts = {"task.toml": SEPARATE_TOML, "solution/solve.sh": "head -c 400000 /dev/urandom > answer.txt"}
    with pytest.raises(UnsupportedTaskError, match="artifacts take more"):
        run_script(runner, "true", texts)


def test_pinned_version_is_never_a_finding(runner):
    if runner.name == "docker":
        pytest.skip("Installing the pinned version in an image needs PyPI")
    dockerfile = f"{DOCKERFILE}RUN pip install sympy antlr4-python3-runtime==4.11\n"
    result = audit_task(runner, replace_files(make_isolated_task(), {"environment/Dockerfile": dockerfile}))
    assert "antlr4-python3-runtime==4.11" in result.unsupported
    assert result.probe_kinds_by_finding == {}


def test_module_missing_from_substitute_image_is_unsupported(runner):
    with pytest.raises(UnsupportedTaskError, match="No module named 'absent_module'"):
        run_script(runner, build_reward_script("python3 -c 'import absent_module'"), {})
