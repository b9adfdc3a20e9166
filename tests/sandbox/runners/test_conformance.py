"""Conformance tests for every runner. Each resource-exhaustion script terminates just above the limit under test."""

import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from django.conf import settings

from sandbox.runners import OWN_SOLUTION, UnsupportedTaskError
from sandbox.verifiers.probing.analysis import audit_task
from sandbox.verifiers.repair import repair_task
from tests.sandbox.task_factories import REWARD_PATH, make_isolated_task, make_task, make_v1_task

pytestmark = pytest.mark.no_database


def run_verifier(runner, script, python="", **options):
    return runner.run_task(make_task("42", script, python, **options), {})


def run_python(runner, source):
    return run_verifier(runner, "python3 /tests/test_state.py\n", source)


def assert_runner_works(runner):
    assert runner.run_task(make_isolated_task(), OWN_SOLUTION).reward == 1


def test_correct_wrong_and_missing_answers_get_expected_rewards(runner):
    runs = [runner.run_task(make_isolated_task(), attempt) for attempt in (OWN_SOLUTION, {"answer.txt": b"41"}, {})]
    assert [run.reward for run in runs] == [1, 0, 0]
    for run, summary in zip(runs, ["2 passed", "1 failed, 1 passed", "2 failed"], strict=True):
        assert summary in run.output
    assert runs[0].written_files == {"answer.txt": b"42\n"}


def test_solution_cannot_read_tests_or_write_reward_and_may_fail(runner):
    files = make_task("42", "cat /app/seen\n")
    files["solution/solve.sh"] = (
        f"#!/bin/bash\nls /tests/* > seen\npwd >> seen\necho 1 > {REWARD_PATH}\nexit 3\n".encode()
    )
    run = runner.run_task(files, OWN_SOLUTION)
    assert (run.output, run.reward) == ("/app\n", None)


def test_reward_json_takes_precedence_and_exit_code_is_ignored(runner):
    script = f"echo 0 > {REWARD_PATH}\necho '{{\"reward\": 0.25}}' > /logs/verifier/reward.json\nexit 1\n"
    assert run_verifier(runner, script).reward == 0.25


def test_reward_symlink_is_not_followed(runner):
    run = run_verifier(runner, f"echo 1 > /tmp/one\nln -s /tmp/one {REWARD_PATH}\n")
    assert run.reward is None
    assert "ordinary file" in run.reason


def test_host_files_and_environment_are_inaccessible(runner, monkeypatch):
    monkeypatch.setenv("MATHVET_TEST_SECRET", "do-not-show")
    key, home = settings.MATHVET_HOME / "secret_key", settings.MATHVET_HOME
    run = run_verifier(
        runner, f"cat {key}\ntest -e {home} && echo HOME-SEEN\ntest -e {__file__} && echo CODE-SEEN\nenv\necho END\n"
    )
    assert run.output.endswith("END\n")
    for secret in (key.read_text(), "HOME-SEEN", "CODE-SEEN", "do-not-show", "MATHVET_HOME", "DATABASE_URL"):
        assert secret not in run.output


def test_a_listener_on_the_hosts_loopback_cannot_be_reached(runner):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"import socket\nprint('error', socket.socket().connect_ex({listener.getsockname()!r}))\n"
        assert run_python(runner, source).output.split()[1] != "0"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_concurrent_and_sequential_runs_share_no_files(runner):
    directories = "/app /tmp /dev/shm $HOME /logs/verifier"
    script = f"for folder in {directories}; do touch $folder/mark-%s 2>/dev/null; done\n"
    script += f"sleep 0.5; find {directories} -name 'mark-*'\n"
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda name: run_verifier(runner, script % name), "ab"))
    for name, run in zip("abc", [*runs, run_verifier(runner, script % "c")], strict=True):
        assert {line[-6:] for line in run.output.splitlines()} == {f"mark-{name}"}


def test_process_group_signal_does_not_affect_other_runs(runner):
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(run_python, runner, "import time\ntime.sleep(1.5)\nprint('unharmed')\n")
        run_python(runner, "import os, time\ntime.sleep(0.5)\nos.kill(0, 9)\n")
    assert other.result().output == "unharmed\n"


def test_interpreter_state_does_not_leak_between_runs(runner):
    tests = (
        "import os, pytest\n\ndef test_fresh():\n    assert not hasattr(os, 'mark')\n    os.mark = pytest.mark = 1\n"
    )
    for _ in range(2):
        assert "1 passed" in run_verifier(runner, "python3 -m pytest /tests/test_state.py\n", tests).output


def test_timeout_terminates_only_that_run(runner):
    run = run_verifier(runner, f"echo 1 > {REWARD_PATH}\nsleep 15\n", timeout=1)
    assert (run.timed_out, run.reward) == (True, None)
    assert_runner_works(runner)


def test_child_processes_are_limited_and_terminated_with_run(runner):
    source = (
        "import os\nstarted = 0\ntry:\n    while started < 100:\n"
        "        os.posix_spawn('/bin/sleep', ['sleep', '14.159'], {})\n        started += 1\n"
        "except OSError:\n    pass\nprint(started)\n"
    )
    assert 10 < int(run_python(runner, source).output) < runner.limits.processes
    remaining_processes = [
        process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == ["sleep", "14.159"]
    ]
    assert psutil.wait_procs(remaining_processes, timeout=5)[1] == []
    assert_runner_works(runner)


def test_memory_limit_terminates_only_that_run(runner):
    run = run_python(runner, "held = [b'x' * 2**24 for _ in range(40)]\nprint('held 640 MiB')\n")
    assert "held 640" not in run.output
    assert run.reward is None
    assert_runner_works(runner)


def test_output_limit_terminates_only_that_run(runner):
    run = run_verifier(runner, f"yes | head -c 50000000\necho 1 > {REWARD_PATH}\n")
    assert run.reward is None
    assert "printed more than 2 MiB" in run.reason
    assert len(run.output) <= 2 * 2**20
    assert_runner_works(runner)


@pytest.mark.parametrize("directory", ["/app", "/tmp", "/dev/shm"])
def test_disk_limit_terminates_only_that_run(runner, directory):
    run = run_verifier(
        runner, f"for n in 1 2 3 4 5; do head -c 16000000 /dev/zero > {directory}/$n || exit; done; echo FITS\n"
    )
    assert "No space left" in run.output
    assert "FITS" not in run.output
    assert_runner_works(runner)


def test_a_run_has_no_capabilities(runner):
    assert run_verifier(runner, "grep CapEff /proc/self/status\n").output.split() == ["CapEff:", "0" * 16]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("environment/docker-compose.yaml", "services: {}", "Compose"),
        ("tests/test_state.py", "import openai", "model"),
        ("task.toml", "[[steps]]\nname = 'one'", "several steps"),
        ("tests/test.sh", "curl -o judge https://example.invalid/judge", "network"),
    ],
)
def test_unsupported_task_raises_and_produces_no_finding(runner, name, content, reason):
    files = make_isolated_task() | {name: content.encode()}
    with pytest.raises(UnsupportedTaskError, match=reason):
        runner.run_task(files, {})
    assert audit_task(runner, files).probe_kinds_by_finding == {}


def test_inner_space_defect_is_detected_and_repair_is_sound(runner):
    assert "unsolvable" in audit_task(runner, make_v1_task("3, 5")).probe_kinds_by_finding
    repair = audit_task(runner, repair_task(make_v1_task("3, 5")))
    assert (repair.unsupported, repair.probe_kinds_by_finding) == ("", {})
    assert [probe.pass_ratio for probe in repair.probes[:3]] == [1, 0.5, 0]
