"""A sandbox that cannot start names the cause in jobs and commands, and `mathvet doctor` detects it."""

import io
import shutil

import pytest
from django.core.management import CommandError, call_command

from mathvet.jobs.models import Job
from sandbox import runners
from sandbox.evidence.actions import request_batch_evidence
from sandbox.runners.bubblewrap import layout, process
from sandbox.verifiers.audit.jobs import start_audit
from sandbox.verifiers.tasks.actions import start_run
from tests.factories import make_batch, run_jobs
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_isolated_task


@pytest.fixture(autouse=True)
def isolate_runners(monkeypatch):
    """Select bubblewrap anew in each test, with no other runner to connect to."""
    monkeypatch.setenv("MATHVET_RUNNER", "bubblewrap")
    monkeypatch.delenv("MATHVET_SANDBOX_FAST", raising=False)
    monkeypatch.delitem(runners.RUNNER_FACTORIES, "docker")
    monkeypatch.setattr(runners, "_runner_cache", {})
    yield
    runners._close_runners()


@pytest.fixture
def append_inside_source(monkeypatch, tmp_path):
    """Append source to a module in a copy of the code that runs inside bubblewrap."""
    directory = shutil.copytree(layout._INSIDE_DIRECTORY, tmp_path / "inside")
    monkeypatch.setattr(layout, "_INSIDE_DIRECTORY", directory)

    def append_source(name, source):
        (directory / name).write_text(f"{(directory / name).read_text()}\n{source}\n")

    return append_source


@pytest.fixture(params=["host", "inside"])
def cause(request, monkeypatch, append_inside_source):
    """Break the start of every sandbox, and return the text that the error must contain."""
    if request.param == "host":
        monkeypatch.delattr(layout.Layout, "add_file")
        return "AttributeError: 'Layout' object has no attribute 'add_file'"
    append_inside_source("kernel.py", "del open_pidfd")
    return "has no attribute 'open_pidfd'"


def run_doctor():
    """Return the output, and the error message if the command fails."""
    output = io.StringIO()
    try:
        call_command("doctor", stdout=output)
    except CommandError as error:
        return output.getvalue(), str(error)
    return output.getvalue(), None


def test_every_sandbox_job_names_the_cause(cause, admin):
    batch, [task] = make_task_batch({"one": make_isolated_task()})
    answers = make_batch([{"question": "How many?", "answer": "```python\nprint(1)\n```"}])
    jobs = [start_audit(batch, admin), start_run(task, admin, "42"), request_batch_evidence(answers, admin)]
    run_jobs()
    for job in jobs:
        job.refresh_from_db()
        assert job.state == Job.State.FAILED
        assert cause in job.error
        assert "AppArmor" not in job.error


def test_the_audit_command_names_the_cause(cause, run_command):
    make_task_batch({"one": make_isolated_task()})
    with pytest.raises(CommandError, match=cause):
        run_command("audit", "--batch", "tasks")


def test_a_failure_after_the_runner_was_selected_names_the_cause(monkeypatch, run_command):
    runners.get_runner()
    monkeypatch.delattr(process, "build_layout")
    make_task_batch({"one": make_isolated_task()})
    with pytest.raises(CommandError, match="NameError: name 'build_layout'"):
        run_command("audit", "--batch", "tasks")


def test_doctor_passes_on_a_working_sandbox():
    output, error = run_doctor()
    assert error is None
    assert "bubblewrap works and is in use. The fast path is on." in output


def test_doctor_names_the_cause(cause):
    output, error = run_doctor()
    assert "No sandbox works" in error
    assert "bubblewrap does not work" in output
    assert cause in output


def test_doctor_reports_a_math_zygote_that_does_not_start(append_inside_source):
    append_inside_source("preload.py", "_MATH_MODULES = ('absent_module',)")
    output, error = run_doctor()
    assert error is None
    assert "The fast path is off" in output
    assert "absent_module" in output


@pytest.mark.parametrize("module", ["pytest", "sympy"])
def test_doctor_runs_a_verifier_and_a_program(append_inside_source, module):
    source = (
        "_preload = preload_modules\ndef preload_modules(with_math):\n"
        f"    return (_preload(with_math), sys.modules.update({module}=None))[0]"
    )
    append_inside_source("preload.py", source)
    output, error = run_doctor()
    assert "No sandbox works" in error
    assert "self-test failed" in output
    assert module in output


def test_doctor_reports_a_math_worker_that_does_not_start(monkeypatch, tmp_path):
    (tmp_path / "math_verify.py").write_text("raise ImportError('damaged installation')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "ImportError: damaged installation" in run_doctor()[1]
