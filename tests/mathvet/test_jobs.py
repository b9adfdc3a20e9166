import contextlib
import errno
import io
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone, translation
from kombu.exceptions import OperationalError

from annotator.labelling.settling import resettle_batch
from annotator.team.actions import set_votes_aside
from mathvet.commands import Command
from mathvet.errors import UserError
from mathvet.jobs import broker
from mathvet.jobs.actions import JobConflictError, cancel_jobs, create_job, start_job
from mathvet.jobs.broker import supervise_job
from mathvet.jobs.models import Job
from mathvet.jobs.registry import OnConflict, register_job
from mathvet.jobs.runner import Progress, run_job
from mathvet.jobs.workers import MAX_ATTEMPTS, requeue_stale_jobs
from tests.factories import CORRECT, make_batch, make_vote
from tests.live_server import wait_until

pytestmark = pytest.mark.django_db

ERRORS = {"user": UserError("No such column."), "disk": OSError(errno.ENOSPC, "full"), "unexpected": KeyError("secret")}


@register_job("sample", "Counting", subject="sample")
def run_sample_job(progress, error_name=None, concurrent_action=None, partial_result=None):
    if partial_result:
        progress.save_partial_result(partial_result)
    if error_name:
        raise ERRORS[error_name]
    if concurrent_action == "cancel":
        cancel_jobs(Job.objects.all())
    if concurrent_action == "reassign":
        Job.objects.update(attempt=2)
    progress.report_progress(1, 2)
    return progress.job.attempt


def register_sample_kind(policy):
    decorator = register_job(f"sample_{policy.name}", "Counting", subject="row:{row}", on_conflict=policy)
    return decorator(lambda progress, row: row)


FUNCTIONS_BY_POLICY = {policy: register_sample_kind(policy) for policy in OnConflict}
started_event, release_event = threading.Event(), threading.Event()


@register_job("sample_blocking", "Blocking", subject=None)
def block_until_released(progress):
    started_event.set()
    release_event.wait(60)
    progress.save_partial_result("late")


def create_and_run_job(**arguments):
    queued_job = create_job(run_sample_job, by=None, **arguments)
    run_job(queued_job.pk)
    run_job(queued_job.pk)
    return Job.objects.get()


def test_duplicate_message_runs_job_once():
    assert (create_and_run_job().state, Job.objects.get().result) == ("done", 1)


@pytest.mark.parametrize(
    ("error_name", "message"), [("user", "No such column."), ("disk", "disk is full"), ("unexpected", "log")]
)
def test_job_failure_stores_error_message(error_name, message):
    failed_job = create_and_run_job(error_name=error_name)
    assert failed_job.state == "failed"
    assert message in failed_job.error


@pytest.mark.parametrize(("concurrent_action", "state"), [("cancel", "cancelled"), ("reassign", "running")])
def test_worker_that_lost_job_ownership_writes_nothing(concurrent_action, state):
    stopped_job = create_and_run_job(concurrent_action=concurrent_action)
    assert (stopped_job.state, stopped_job.result) == (state, None)


@pytest.mark.parametrize(
    ("heartbeat_age_seconds", "attempt", "state"), [(5, 1, "running"), (60, 1, "queued"), (60, MAX_ATTEMPTS, "failed")]
)
def test_only_jobs_with_expired_heartbeat_are_requeued(heartbeat_age_seconds, attempt, state):
    create_job(run_sample_job, by=None)
    Job.objects.update(
        state="running", attempt=attempt, alive_at=timezone.now() - timedelta(seconds=heartbeat_age_seconds)
    )
    requeue_stale_jobs()
    assert Job.objects.get().state == state


def test_requeue_error_uses_job_language():
    with translation.override("zh-hans"):
        create_job(run_sample_job, by=None)
    Job.objects.update(state="running", attempt=MAX_ATTEMPTS, alive_at=timezone.now() - timedelta(seconds=60))
    requeue_stale_jobs()
    assert "中断" in Job.objects.get().error


def test_job_does_not_inherit_language_of_previous_request(admin, reviewer, make_api_client):
    batch = make_batch(1)
    url = f"/api/v1/batches/{batch.name}/annotators/{reviewer.pk}/set-aside/"
    make_api_client(admin).put(url, headers={"Accept-Language": "zh-CN"})
    Job.objects.update(state="done")
    make_api_client(admin).delete(url)
    assert list(Job.objects.order_by("id").values_list("language", flat=True)) == ["zh-hans", "en"]


def test_job_language_overrides_worker_thread_language():
    queued_job = create_job(run_sample_job, by=None, error_name="disk")
    with translation.override("zh-hans"):
        run_job(queued_job.pk)
    assert "disk is full" in Job.objects.get().error


@pytest.mark.parametrize(
    ("arguments", "state"), [({"error_name": "user"}, "failed"), ({"concurrent_action": "cancel"}, "cancelled")]
)
def test_stopped_job_keeps_partial_result(arguments, state):
    stopped_job = create_and_run_job(partial_result={"tokens": 7}, **arguments)
    assert (stopped_job.state, stopped_job.result) == (state, {"tokens": 7})


@register_job("sample_stopping", "Stopping", subject=None)
def stop_with_partial_result(progress, cause, has_failing_builder=False):
    progress.set_partial_result_builder(
        Mock(return_value={"rows": 3}, side_effect=KeyError if has_failing_builder else None)
    )
    if cause == "error":
        raise ERRORS["user"]
    if cause == "interrupt":
        raise KeyboardInterrupt
    cancel_jobs(Job.objects.all())
    if cause == "cancel":
        progress.check_ownership()
    return {"rows": 9}


@pytest.mark.parametrize(
    ("cause", "state", "row_count"),
    [
        ("error", "failed", 3),
        ("interrupt", "cancelled", 3),
        ("cancel", "cancelled", 3),
        ("late_cancel", "cancelled", 9),
    ],
)
def test_stopped_job_stores_its_result_and_command_prints_it(cause, state, row_count):
    stderr = io.StringIO()
    with pytest.raises((UserError, KeyboardInterrupt)):
        Command(stderr=stderr).run_job(stop_with_partial_result, cause=cause)
    assert Job.objects.values_list("state", "result").get() == (state, {"rows": row_count})
    assert stderr.getvalue() == f'Partial result: {{"rows": {row_count}}}\n'


def test_failing_result_builder_does_not_replace_job_error():
    run_job(create_job(stop_with_partial_result, by=None, cause="error", has_failing_builder=True).pk)
    assert Job.objects.values_list("state", "error", "result").get() == ("failed", "No such column.", None)


@pytest.mark.parametrize("kind", ["recount_votes", "resettle_batch"])
def test_cancelled_recount_reports_recounted_items(kind, admin, reviewer, monkeypatch):
    batch = make_batch(3)
    for item in batch.items:
        make_vote(item, reviewer, CORRECT)
    monkeypatch.setattr("annotator.labelling.settling._ITEMS_PER_TRANSACTION", 2)
    monkeypatch.setattr("mathvet.jobs.runner.REPORT_INTERVAL_SECONDS", 0)
    if kind == "recount_votes":
        job = set_votes_aside(batch, reviewer, True, by=admin)
    else:
        job = start_job(resettle_batch, by=admin, batch=batch, batch_id=batch.pk)
    run_job(job.pk, on_progress=lambda done, total: cancel_jobs(Job.objects.all()))
    assert Job.objects.values_list("state", "result").get() == ("cancelled", {"recounted": 2})


def test_database_rejects_second_active_job_with_same_subject():
    Job.objects.bulk_create([Job(subject="a", state="done"), Job(subject="a", state="running"), Job(), Job()])
    with pytest.raises(IntegrityError):
        Job.objects.create(subject="a", kind="another")


def test_subject_conflict_follows_policy_of_kind():
    def start_sample_job(policy, row=1):
        return start_job(FUNCTIONS_BY_POLICY[policy], by=None, row=row)

    first_job = start_sample_job(OnConflict.REJECT)
    start_sample_job(OnConflict.REJECT, row=2)
    with pytest.raises(JobConflictError, match="already running"):
        start_sample_job(OnConflict.REJECT)
    assert start_sample_job(OnConflict.REUSE) == first_job
    start_sample_job(OnConflict.REPLACE)
    assert list(Job.objects.order_by("id").values_list("state", flat=True)) == ["cancelled", "queued", "queued"]


@pytest.mark.parametrize("policy", [OnConflict.REUSE, OnConflict.REPLACE])
def test_concurrent_starts_leave_one_active_job(transactional_db, monkeypatch, policy):
    monkeypatch.setattr("mathvet.jobs.actions.publish_job", lambda job: None)
    barrier = threading.Barrier(4)

    def start_sample_job(_index):
        barrier.wait()
        with contextlib.closing(connection), transaction.atomic():
            return start_job(FUNCTIONS_BY_POLICY[policy], by=None, row=1).pk

    with ThreadPoolExecutor(4) as executor:
        job_ids = set(executor.map(start_sample_job, range(4)))
    assert (len(job_ids), Job.objects.filter(state="queued").count()) == (1 if policy == OnConflict.REUSE else 4, 1)


def test_cancellation_frees_worker_of_blocked_job(transactional_db):
    job = create_job(block_until_released, by=None)
    with ThreadPoolExecutor(1) as executor:
        worker = executor.submit(supervise_job, job.pk)
        assert started_event.wait(30)
        cancel_jobs(Job.objects.all())
        try:
            worker.result(timeout=10)
        finally:
            release_event.set()
    wait_until(lambda: Job.objects.get().result == "late")
    assert Job.objects.get().state == "cancelled"


def test_estimate_is_withdrawn_while_job_is_stalled(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr("mathvet.jobs.runner.time", clock)
    job = create_job(run_sample_job, by=None)
    Job.objects.update(state="running")
    progress, estimates = Progress(job, None), []
    for clock.now, done in [(0, 0), (5, 5), (6, 5), (60, 5), (60.5, 10)]:
        progress.report_progress(done, 20)
        estimates.append(Job.objects.get().seconds_left)
    assert estimates == [None, 15, 15, None, 60]


def test_unknown_kind_fails_with_its_name():
    run_job(Job.objects.create(kind="from_the_future").pk)
    assert "“from_the_future”" in Job.objects.get(state="failed").error


@pytest.mark.parametrize("app", ["annotator", "sandbox", "review"])
def test_jobs_module_imports_every_module_that_registers_a_job(app):
    root = Path(__file__).parents[2]
    paths = [path for path in (root / app).rglob("*.py") if "@register_job(" in path.read_text()]
    modules = {".".join(path.relative_to(root).with_suffix("").parts) for path in paths}
    assert set(re.findall(r"^import (\S+)", (root / app / "jobs.py").read_text(), re.MULTILINE)) == modules != set()


def test_broker_error_delays_only_first_of_many_jobs(monkeypatch):
    apply_async = Mock(side_effect=OperationalError)
    monkeypatch.setattr(broker, "dispatch_job", Mock(apply_async=apply_async))
    monkeypatch.setattr(broker, "_next_publish_time", 0.0)
    for job_id in range(20):
        broker.publish_job(Job(pk=job_id))
    assert apply_async.call_count == 1
