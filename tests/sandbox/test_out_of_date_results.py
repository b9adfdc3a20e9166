"""A result of an older checker is kept, reported as out of date, and recomputed by the next run."""

import io

import pytest
from django.core.management import call_command

from annotator.models import ItemFlag
from review.fixes.checks import CheckResults
from sandbox.evidence import actions as evidence_actions
from sandbox.evidence import jobs as evidence_jobs
from sandbox.evidence.models import EVIDENCE
from sandbox.evidence.results import Evidence
from sandbox.models import Audit, DraftEvidence, ItemEvidence, Task
from sandbox.verifiers.audit import actions as audit_actions
from sandbox.verifiers.probing.analysis import AuditResult
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.tasks.models import AUDIT
from tests.factories import make_batch, run_jobs
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_v1_task

FAILING_ANSWER = "```python\nprint(total)\n```"


@pytest.fixture
def outdated_item(run_command, monkeypatch):
    """One of two flagged items, whose evidence is out of date. The current checker flags nothing."""
    batch = make_batch([{"question": "Q", "answer": FAILING_ANSWER}] * 2, show_evidence=True)
    run_command("evidence", "--batch", "sums")
    ItemEvidence.objects.filter(item__row=0).update(version=EVIDENCE.version - 1)
    monkeypatch.setattr(evidence_jobs, "compute_evidence", lambda *_texts: Evidence())
    return batch.items.get(row=0)


@pytest.fixture
def outdated_task(run_command, monkeypatch):
    """One of two tasks with a timeout, whose audit is out of date. The current checker finds nothing."""
    _batch, (task, _other_task) = make_task_batch({"old": make_v1_task("1"), "new": make_v1_task("2")})
    result = AuditResult(probe_kinds_by_finding={Finding.TIMEOUT: []})
    monkeypatch.setattr(audit_actions, "audit_task", lambda *_arguments, **_options: result)
    run_command("audit", "--batch", "tasks")
    result.probe_kinds_by_finding = {}
    Audit.objects.filter(bundle=task.current_id).update(version=AUDIT.version - 1)
    Task.objects.filter(pk=task.pk).update(audit_version=AUDIT.version - 1)
    return task


def test_next_run_recomputes_only_outdated_evidence(outdated_item, run_command, reviewer, make_client, make_api_client):
    client, api = make_client(reviewer), make_api_client(reviewer)
    summary = api.get("/api/v1/batches/sums/evidence/").json()
    assert (summary["checked"], summary["out_of_date"], summary["flags"]["code_fails"]) == (2, 1, 2)
    assert [item["out_of_date"] for item in summary["items"]] == [True, False]
    assert api.get(f"/api/v1/items/{outdated_item.pk}/evidence/").json()["out_of_date"] is True
    assert "Results out of date: 1." in client.get("/batches/sums/evidence/").text
    assert "Out of date" in client.get(f"/items/{outdated_item.pk}/evidence/").text

    stdout = io.StringIO()
    call_command("evidence", "--batch", "sums", stdout=stdout, stderr=io.StringIO())
    assert "Out-of-date results recomputed: 1" in stdout.getvalue()
    report = run_command("evidence", "--batch", "sums")
    assert (report["out_of_date"], report["recomputed"]) == (0, 0)
    assert [item["flags"] for item in report["items"]] == [[], ["code_fails"]]
    assert "Out of date" not in client.get(f"/items/{outdated_item.pk}/evidence/").text


def test_checking_one_item_recomputes_its_outdated_evidence(outdated_item, reviewer):
    job = evidence_actions.request_item_evidence(outdated_item, reviewer)
    job.arguments["force"] = False  # as for an annotator
    job.save()
    run_jobs()
    assert evidence_actions.get_item_evidence(outdated_item) == Evidence()


@pytest.mark.django_db
def test_outdated_draft_evidence_is_kept_until_it_is_recomputed():
    evidence_actions.gather_evidence("No program.", None)
    DraftEvidence.objects.update(version=EVIDENCE.version - 1)
    outdated_evidence = evidence_actions.get_stored_evidence("No program.", None)
    assert outdated_evidence.out_of_date
    assert not CheckResults(False, None, None, True, outdated_evidence).complete
    assert CheckResults(False, None, None, True, evidence_actions.gather_evidence("No program.", None)).complete
    assert DraftEvidence.objects.get().version == EVIDENCE.version


def test_next_run_recomputes_only_outdated_audits(outdated_task, run_command, reviewer, make_client, make_api_client):
    client, api = make_client(reviewer), make_api_client(reviewer)
    counts = api.get("/api/v1/batches/tasks/audit/").json()["counts"]
    assert (counts["faulty"], counts["timeout"], counts["out_of_date"]) == (2, 2, 1)
    report_page = client.get("/batches/tasks/audit/?show=out_of_date")
    assert report_page.context["tasks"] == [outdated_task]
    assert "Audit 1 task" in report_page.text
    task = api.get(f"/api/v1/items/{outdated_task.pk}/task/").json()
    assert (task["findings"], task["out_of_date"], task["audit"]["out_of_date"]) == (["timeout"], True, True)
    assert "Out of date" in client.get(outdated_task.get_absolute_url()).text

    report = run_command("audit", "--batch", "tasks")
    assert [(task["findings"], task["out_of_date"]) for task in report["tasks"]] == [([], False), (["timeout"], False)]
    assert (report["recomputed"], report["counts"]["out_of_date"]) == (1, 0)
    assert list(ItemFlag.objects.values_list("row", "code", "producer_version")) == [(1, "timeout", AUDIT.version)]


def test_bulk_repair_audits_outdated_tasks_first(outdated_task, run_command):
    run_command("repair", "--batch", "tasks")
    outdated_task.refresh_from_db()
    assert (outdated_task.state, outdated_task.out_of_date) == ("sound", False)
