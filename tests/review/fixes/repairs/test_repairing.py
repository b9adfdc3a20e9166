from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from annotator.batch_settings.actions import delete_batch
from mathvet.errors import ConflictError, UserError
from mathvet.models import Job
from review.fixes.repairs import generation
from review.fixes.repairs.actions import start_repair
from review.fixes.reviews import revert_fix
from review.models import Fix
from sandbox.models import Bundle, Task
from sandbox.runners import get_runner
from tests.factories import run_jobs
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import (
    REWARD_PATH,
    make_isolated_task,
    make_keyless_task,
    make_task,
    make_tolerant_task,
    make_v1_task,
    make_v2_task,
    make_v3_task,
)


@pytest.fixture
def batch(db):
    unrepairable_task = make_task("42", f"test -s /app/plot.png && echo 1 > {REWARD_PATH}\n", "")
    tasks = {
        "spaces": make_v1_task("3, 5"),
        "escape": make_v2_task(r"\frac{1}{2}"),
        "silent": make_v3_task("7"),
        "sound": make_isolated_task(),
        "odd": unrepairable_task,
    }
    return make_task_batch(tasks)[0]


def get_task_states():
    return {stored_task.path: (stored_task.state, stored_task.changed) for stored_task in Task.objects.all()}


def test_failed_repair_reports_its_offers(batch, reviewer, client, monkeypatch):
    def apply_then_fail(*arguments, apply_audit_results=generation._apply_audit_results):
        apply_audit_results(*arguments)
        if batch.repairs.filter(state="offered").exists():
            raise UserError("The sandbox stopped.")

    monkeypatch.setattr(generation, "_apply_audit_results", apply_then_fail)
    job = start_repair(batch, reviewer)
    run_jobs()
    job.refresh_from_db()
    assert (job.state, job.result["repaired"]) == ("failed", batch.repairs.filter(state="offered").count())
    client.force_login(reviewer)
    page = client.get(reverse("repairs", args=[batch.name])).text
    assert "The sandbox stopped." in page
    assert "What it had finished is kept." in page


def test_repairs_apply_only_when_accepted_and_can_be_reverted(batch, run_command, reviewer):
    report = run_command("repair", "--batch", "tasks")
    assert (report["repaired"], report["left"], report["left_tasks"][0]["path"]) == (3, 1, "odd")
    assert not Task.objects.filter_changed()
    assert run_command("repair", "--batch", "tasks", "--accept")["repaired"] == 3
    repaired_states = dict.fromkeys(["spaces", "escape", "silent"], ("sound", True))
    assert get_task_states() == repaired_states | {"sound": ("sound", False), "odd": ("faulty", False)}
    assert run_command("repair", "--batch", "tasks", "--accept")["repaired"] == 0
    revert_fix(Fix.objects.get(item__row=0), reviewer)
    assert get_task_states()["spaces"] == ("faulty", False)
    delete_batch(batch, "tasks", by=None)
    assert not Bundle.objects.exists()


def test_equivalent_option_accepts_equivalent_math(reviewer, make_api_client):
    make_task_batch({"half": make_v2_task(r"\frac{1}{2}")})
    api, url = make_api_client(reviewer), "/api/v1/batches/tasks/repairs/"
    api.post(url, {"equivalent": True})
    run_jobs()
    summary = api.get(url).data
    assert (summary["offered"], summary["removed"]["unsolvable"]) == (1, 1)
    assert api.post(url + "accept/", {"through": summary["through"] - 1}).status_code == 409
    api.post(url + "accept/", {"through": summary["through"]})
    run_jobs()
    files = Task.objects.get().current.files
    assert [get_runner().run_task(files, {"answer.txt": answer}).reward for answer in (b"0.5", b"0.51")] == [1, 0]


def test_preview_says_which_answers_come_from_the_solution(reviewer, client, make_api_client, run_command):
    make_task_batch({"keyless": make_keyless_task(r"It is $\boxed{42}$."), "tolerant": make_tolerant_task("42")})
    method_counts = {"replaced": 0, "key_from_solution": 1, "wrapped": 1}
    assert run_command("repair", "--batch", "tasks")["methods"] == method_counts
    summary = make_api_client(reviewer).get("/api/v1/batches/tasks/repairs/").data
    assert summary["methods"] == method_counts
    assert [task["method"] for task in summary["offered_tasks"]] == ["key_from_solution", "wrapped"]
    client.force_login(reviewer)
    page = client.get(reverse("repairs", args=["tasks"])).text
    assert "Verifiers with no expected answer: 1." in page
    assert "Verifiers with their own matching rules: 1." in page


def test_reviewer_previews_samples_and_accepts_repairs_in_bulk(site, batch, reviewer):
    page = site.open_page(reviewer, "/batches/tasks/audit/repairs/")
    page.get_by_role("button", name="Make the repairs").click()
    expect(page.get_by_text("Repairs that passed the audit: 3")).to_be_visible(timeout=60_000)
    expect(page.locator(".lines ins").first).to_be_attached()
    expect(page.get_by_text("Left as they are: 1")).to_be_visible()
    page.get_by_role("button", name="Accept them all").click()
    expect(page.get_by_text("Repairs accepted: 3")).to_be_visible(timeout=30_000)
    assert Task.objects.filter_changed().count() == 3


def test_repair_command_waits_for_active_job_and_replaces_stale_job(batch, run_command, reviewer, monkeypatch):
    killed_job = start_repair(batch, None)
    Job.objects.update(state="running")
    with pytest.raises(ConflictError, match="under way"):
        start_repair(batch, reviewer)
    states_while_waiting = []

    def expire_heartbeat(seconds):
        states_while_waiting.extend(Job.objects.values_list("state", flat=True))
        Job.objects.update(alive_at=timezone.now() - timedelta(minutes=5))

    monkeypatch.setattr("mathvet.jobs.actions.time", SimpleNamespace(sleep=expire_heartbeat))
    assert run_command("repair", "--batch", "tasks")["repaired"] == 3
    assert (states_while_waiting, Job.objects.get(pk=killed_job.pk).state) == (["running"], "cancelled")
