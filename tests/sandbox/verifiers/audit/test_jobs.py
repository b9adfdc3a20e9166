import io
import json

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from mathvet.jobs.actions import JobConflictError, cancel_jobs
from mathvet.jobs.models import Job
from mathvet.jobs.runner import run_job
from sandbox.models import Audit, Task
from sandbox.verifiers.audit import actions, jobs
from sandbox.verifiers.audit.actions import audit_bundle, stream_audits
from sandbox.verifiers.audit.jobs import start_audit
from sandbox.verifiers.audit.report import count_audit_results
from sandbox.verifiers.tasks.actions import set_current_bundle, store_bundle
from tests.factories import make_batch, run_jobs
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import build_reward_script, make_task, make_v1_task

pytestmark = pytest.mark.django_db

PERMISSIVE_TASK = make_task("42", build_reward_script("test -s /app/answer.txt"))
NETWORK_TASK = make_task("42", "git clone https://example.invalid/judge\n")


@pytest.fixture
def audited_files(monkeypatch):
    """The files of each task that was executed rather than read from a stored audit."""
    recorded_files, original_function = [], actions.audit_task

    def record_call(runner, files, **options):
        recorded_files.append(files)
        return original_function(runner, files, **options)

    monkeypatch.setattr(actions, "audit_task", record_call)
    return recorded_files


def run_audit_command(*arguments):
    stdout = io.StringIO()
    call_command("audit", "--batch", "tasks", *arguments, stdout=stdout, stderr=io.StringIO())
    return stdout.getvalue()


def test_the_command_lists_each_task_with_its_findings():
    make_task_batch({"spaced": make_v1_task("1, 2"), "lax": PERMISSIVE_TASK, "online": NETWORK_TASK})
    spaced, permissive, online = json.loads(run_audit_command("--json"))["tasks"]
    assert (spaced["path"], spaced["findings"]) == ("spaced", ["unsolvable", "binary_signal", "spoofable"])
    assert permissive["findings"] == ["accepts_wrong", "binary_signal"]
    assert (online["findings"], online["state"]) == ([], "unsupported")
    text_report = run_audit_command()
    assert "2 faulty, 1 unsupported" in text_report
    assert "50.0%" in text_report
    assert "needs the network" in text_report


def test_batch_without_tasks_is_rejected():
    make_batch(name="tasks")
    with pytest.raises(CommandError, match="no tasks"):
        run_audit_command()


def test_unavailable_sandbox_produces_no_findings(monkeypatch):
    batch, _ = make_task_batch({"a": make_v1_task()})
    monkeypatch.setenv("MATHVET_RUNNER", "none")
    with pytest.raises(CommandError, match="MATHVET_RUNNER"):
        run_audit_command()
    assert count_audit_results(batch).counts["unaudited"] == 1


def test_only_changed_tasks_run_again(audited_files):
    _, (first, _second, _copy) = make_task_batch(
        {"a": make_v1_task("1"), "b": make_v1_task("2"), "copy": make_v1_task("2")}
    )
    run_audit_command()
    assert len(audited_files) == 2
    set_current_bundle(first, store_bundle(PERMISSIVE_TASK))
    assert Task.objects.get(pk=first.pk).state == "unaudited"
    run_audit_command()
    assert audited_files[2:] == [PERMISSIVE_TASK]
    run_audit_command("--again")
    assert len(audited_files) == 5


def test_reverting_to_version_restores_its_findings():
    _, [changed_task] = make_task_batch({"a": make_v1_task("1, 2")})
    run_audit_command()
    draft = store_bundle(PERMISSIVE_TASK)
    assert audit_bundle(draft).findings == ["accepts_wrong", "binary_signal"]
    assert Task.objects.filter_by_finding("unsolvable").get() == changed_task
    set_current_bundle(changed_task, draft)
    assert Task.objects.filter_by_finding("accepts_wrong").get() == changed_task
    set_current_bundle(changed_task, changed_task.original)
    assert Task.objects.get().findings == ["unsolvable", "binary_signal", "spoofable"]


def test_results_from_another_runner_are_not_reused(audited_files):
    make_task_batch({"a": PERMISSIVE_TASK})
    run_audit_command()
    Audit.objects.update(runner="other")
    run_audit_command()
    assert len(audited_files) == Audit.objects.count() == 2


def test_many_bundles_are_audited_once_each(audited_files):
    digests = [store_bundle(files).digest for files in (PERMISSIVE_TASK, make_v1_task(), PERMISSIVE_TASK)]
    list(stream_audits(digests[:1]))
    assert {audit.bundle_id for audits in stream_audits(digests) for audit in audits} == set(digests)
    assert len(audited_files) == 2


def test_cancelled_audit_keeps_results_and_next_audit_resumes(reviewer, client, monkeypatch):
    batch, _ = make_task_batch({str(n): PERMISSIVE_TASK | {"n": b"%d" % n} for n in range(8)})
    monkeypatch.setattr(actions, "SAVE_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr("mathvet.jobs.runner.REPORT_INTERVAL_SECONDS", 0)
    job = start_audit(batch, reviewer)
    assert start_audit(batch, reviewer) == job
    run_job(job.pk, on_progress=lambda done, total: Audit.objects.exists() and cancel_jobs(Job.objects.all()))
    saved_audits = dict(Audit.objects.values_list("pk", "at"))
    assert 0 < len(saved_audits) < 8
    job.refresh_from_db()
    assert (job.result["counts"]["faulty"], job.result["counts"]["unaudited"]) == (
        len(saved_audits),
        8 - len(saved_audits),
    )
    client.force_login(reviewer)
    assert "The last run stopped at" in client.get(reverse("audit", args=[batch.name])).text
    start_audit(batch, reviewer)
    run_jobs()
    assert count_audit_results(batch).counts["faulty"] == 8
    assert saved_audits.items() <= dict(Audit.objects.values_list("pk", "at")).items()


def test_active_audit_is_reused_only_if_identical_and_visible(reviewer, admin):
    batch, _ = make_task_batch({"a": PERMISSIVE_TASK})
    job = start_audit(batch, admin)
    assert start_audit(batch, admin) == job
    for user, again in [(reviewer, False), (admin, True)]:
        with pytest.raises(JobConflictError):
            start_audit(batch, user, again=again)


def test_tasks_claimed_by_dead_worker_are_audited(reviewer):
    batch, _ = make_task_batch({"a": PERMISSIVE_TASK})
    Task.objects.update(claimed_for=start_audit(batch, reviewer).pk)
    run_jobs()
    assert count_audit_results(batch).counts["faulty"] == 1


def test_additional_worker_joins_audit_and_deletes_its_job(reviewer, audited_files):
    batch, _ = make_task_batch({"a": PERMISSIVE_TASK, "b": make_v1_task()})
    audit = start_audit(batch, reviewer)
    runner = jobs.get_runner().name
    run_job(
        jobs.start_job(
            jobs.join_audit, by=None, batch=batch, audit_job_id=audit.pk, runner_name=runner, remaining_count=3
        ).pk
    )
    assert count_audit_results(batch).counts["faulty"] == 2
    run_jobs()
    assert len(audited_files) == 2
    assert list(Job.objects.values_list("state", "done")) == [("done", 2)]
