"""Only with MATHVET_RUNNER=bubblewrap,docker, a task that bubblewrap does not support runs on Docker."""

import pytest

from mathvet.errors import UnavailableError
from sandbox import runners
from sandbox.models import Audit, Task
from sandbox.verifiers.audit.jobs import start_audit
from sandbox.verifiers.tasks.actions import start_run
from tests.factories import run_jobs
from tests.sandbox.runners.conftest import make_docker_runner
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import DOCKERFILE, build_reward_script, make_task

pytestmark = pytest.mark.django_db

PLAIN_TASK = make_task("42", build_reward_script("true"))
BUILD_TASK = make_task("42", build_reward_script("test -s /app/input")) | {
    "environment/Dockerfile": f"{DOCKERFILE}RUN seq 3 > /app/input\n".encode()
}


@pytest.fixture(autouse=True)
def isolate_runner_cache(monkeypatch):
    monkeypatch.setenv("MATHVET_RUNNER", "bubblewrap,docker")
    runners.get_runner()
    cache = {key: runner for key, runner in runners._runner_cache.items() if runner.name != "docker"}
    monkeypatch.setattr(runners, "_runner_cache", cache)
    monkeypatch.setattr(runners, "_fallback_retry_times", {})


def test_task_that_needs_a_build_runs_on_docker_and_its_result_is_reused(monkeypatch, reviewer):
    docker_runner = make_docker_runner(runners.Limits())
    monkeypatch.setitem(runners.RUNNER_FACTORIES, "docker", lambda limits: docker_runner)
    batch, [_plain_task, build_task] = make_task_batch({"plain": PLAIN_TASK, "build": BUILD_TASK})
    start_audit(batch, reviewer)
    run_job = start_run(build_task, reviewer, None)
    run_jobs()
    run_job.refresh_from_db()
    assert (run_job.result["runner"], run_job.result["probe"]["reward"]) == ("docker", 1)
    assert list(Task.objects.order_by("row").values_list("audit__runner", "state")) == [
        ("bubblewrap", "faulty"),
        ("docker", "faulty"),
    ]
    audit_times = dict(Audit.objects.values_list("pk", "at"))
    start_audit(batch, reviewer)
    run_jobs()
    assert dict(Audit.objects.values_list("pk", "at")) == audit_times


@pytest.mark.parametrize(
    ("setting", "expected_start_count"), [("bubblewrap,docker", 1), ("bubblewrap", 0), ("auto", 0), ("", 0)]
)
def test_task_stays_unsupported_without_docker(monkeypatch, reviewer, setting, expected_start_count):
    start_attempts = []

    def fail_to_start(limits):
        start_attempts.append(limits)
        raise UnavailableError("Docker is not installed.")

    monkeypatch.setenv("MATHVET_RUNNER", setting)
    monkeypatch.setitem(runners.RUNNER_FACTORIES, "docker", fail_to_start)
    batch, _tasks = make_task_batch({"build": BUILD_TASK})
    for _ in range(2):
        start_audit(batch, reviewer)
        run_jobs()
    assert "cannot follow “RUN seq 3" in Audit.objects.get().unsupported
    assert len(start_attempts) == expected_start_count
