import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from mathvet.errors import ConflictError
from mathvet.jobs.actions import cancel_jobs
from mathvet.models import Job
from sandbox.evidence import actions, jobs
from sandbox.evidence.models import DraftEvidence, ItemEvidence, compute_answer_digest
from sandbox.evidence.results import Evidence
from sandbox.evidence.summary import list_flags, summarize_evidence
from tests.factories import COMPUTING_ERROR, CORRECT, make_batch, make_votes, run_jobs


def collect_batch_evidence(batch, user, force=False):
    job = actions.request_batch_evidence(batch, user, force)
    run_jobs()
    job.refresh_from_db()
    return job


@pytest.fixture
def checked_answers(monkeypatch):
    """The answers that the evidence jobs have checked."""
    answers, original_function = [], jobs.compute_evidence
    monkeypatch.setattr(jobs, "compute_evidence", lambda *texts: answers.append(texts[0]) or original_function(*texts))
    return answers


def test_the_command_lists_the_flags_of_every_row(batch, capsys):
    call_command("evidence", "--batch", "sums", "--json")
    report = json.loads(capsys.readouterr().out)
    assert [(item["row"], item["flags"]) for item in report["items"]] == [
        (0, ["output_differs", "final_answer_differs"]),
        (1, ["code_fails"]),
        (2, []),
        (3, []),
        (4, []),
    ]
    call_command("evidence", "--batch", "sums")
    assert "code_fails: 1 (rows 1)" in capsys.readouterr().out


def test_command_fails_without_sandbox_and_sets_no_flags(batch, monkeypatch):
    monkeypatch.setenv("MATHVET_RUNNER", "absent")
    with pytest.raises(CommandError, match="MATHVET_RUNNER"):
        call_command("evidence", "--batch", "sums")
    assert not batch.items.filter(contradicted=True).exists()


def test_only_correct_votes_contradicted_by_evidence_go_to_review(batch, items, annotators, reviewer):
    for item, labels in zip(items, [CORRECT, COMPUTING_ERROR, CORRECT], strict=False):
        make_votes(item, annotators, labels)
    assert collect_batch_evidence(batch, reviewer).result["in_review"] == 1
    assert list(batch.items.order_by("row").values_list("status", "reason", "contradicted")[:3]) == [
        ("review", "evidence", True),
        ("settled", "", True),
        ("settled", "", False),
    ]


def test_cleared_evidence_restores_consensus(batch, items, annotators, reviewer, monkeypatch):
    collect_batch_evidence(batch, reviewer)
    make_votes(items[0], annotators, CORRECT)
    assert items[0].status == "review"
    monkeypatch.setattr(jobs, "compute_evidence", lambda *_: Evidence())
    collect_batch_evidence(batch, reviewer, force=True)
    items[0].refresh_from_db()
    assert (items[0].status, summarize_evidence(batch)["flags"]["output_differs"]) == ("settled", 0)


def test_cancelled_job_keeps_results_and_next_job_resumes(batch, reviewer, checked_answers, monkeypatch):
    original_store = jobs._save_evidence
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "CHUNK_SIZE", 2)
        patch.setattr(jobs, "WRITE_INTERVAL_SECONDS", 999)
        patch.setattr(
            jobs, "_save_evidence", lambda *arguments: (original_store(*arguments), cancel_jobs(Job.objects.all()))
        )
        job = collect_batch_evidence(batch, reviewer)
    assert (job.state, job.result["checked"], job.result["answers"]) == ("cancelled", 2, 4)
    assert summarize_evidence(batch)["checked"] == 2
    checked_answers.clear()
    assert collect_batch_evidence(batch, reviewer).result["checked"] == 4
    assert len(checked_answers) == 2


def test_evidence_job_is_rejected_for_busy_or_archived_batch(batch, reviewer):
    actions.request_batch_evidence(batch, reviewer)
    with pytest.raises(ConflictError, match="already"):
        actions.request_batch_evidence(batch, reviewer)
    batch.state = "archived"
    with pytest.raises(ConflictError, match="archived"):
        actions.request_batch_evidence(batch, None)


def test_query_count_is_independent_of_row_count(reviewer, django_assert_max_num_queries):
    batch = make_batch([{"question": "?", "answer": f"#### {n}", "reference_answer": "7"} for n in range(200)])
    with django_assert_max_num_queries(70):
        assert collect_batch_evidence(batch, reviewer).result["flags"]["final_answer_differs"] == 199


def test_superseded_version_is_excluded_from_flags(batch, items, reviewer):
    collect_batch_evidence(batch, reviewer)
    batch.items.filter(row=1).update(fate="fixed")
    assert summarize_evidence(batch)["flags"]["code_fails"] == 0
    assert list_flags(batch, "code_fails") == []


def test_evidence_is_cached_by_text_digest(batch, items, reviewer, monkeypatch):
    draft = "```python\nprint('\\0')\n```\n```output\n1\n```"
    first = actions.gather_evidence(draft, None)
    collect_batch_evidence(batch, reviewer)
    monkeypatch.delattr(actions, "compute_evidence")
    assert actions.gather_evidence(draft, "") == first
    assert first.programs[0].real == "\0"
    assert actions.gather_evidence(items[1].content.answer, None).flags == ["code_fails"]
    assert actions.get_stored_evidence(draft, "1") is None
    assert compute_answer_digest("12", "3") != compute_answer_digest("1", "23")


def test_old_drafts_expire_and_item_evidence_is_deleted_with_item(batch, reviewer):
    collect_batch_evidence(batch, reviewer)
    actions.gather_evidence("#### 1", "1")
    DraftEvidence.objects.update(gathered_at=timezone.now() - timedelta(days=31))
    actions.gather_evidence("#### 2", "1")
    batch.delete()
    assert (DraftEvidence.objects.count(), ItemEvidence.objects.count()) == (1, 0)
