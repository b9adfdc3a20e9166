import contextlib
import random
import time
from itertools import pairwise

import pytest
from django.core.management import CommandError
from playwright.sync_api import expect

from mathvet.jobs.actions import cancel_jobs
from mathvet.models import Event, Job
from review.llm.judges.actions import start_judge
from review.llm.providers.actions import save_provider
from review.models import Provider, Run
from tests.factories import COMPUTING_ERROR, CORRECT, add_items, build_verdict_fields, make_batch
from tests.live_server import LiveServer, wait_until
from tests.model_server import build_completion, build_error_response


@pytest.fixture
def batch(db):
    batch = make_batch(0)
    add_items(batch, 3, **build_verdict_fields(CORRECT))
    add_items(batch, 1, **build_verdict_fields(COMPUTING_ERROR))
    return batch


@pytest.fixture
def run_judge(batch, run_command):
    return lambda *options: run_command("judge", "--batch", "sums", "--task", "answer_detection", *options)


def make_delayed_responder(seconds):
    return lambda prompt: time.sleep(seconds) or build_completion("Verdict: correct")


def test_judge_requires_configured_provider(run_judge):
    with pytest.raises(CommandError, match="No model endpoint"):
        run_judge()


def test_run_is_scored_counts_tokens_and_does_not_repeat_requests(run_judge, model_server):
    report = run_judge("--limit", "3")
    assert (report["asked"], report["missing"]) == (3, 1)
    report = run_judge()
    assert (report["asked"], report["accuracy"], Run.objects.get().tokens_in) == (1, 0.75, 40)
    assert len(set(model_server.prompts)) == len(model_server.prompts) == 4
    assert "computing_error: The method is right" in model_server.prompts[0]
    assert {request["key"] for request in model_server.requests} == {f"Bearer {model_server.KEY}"}


@pytest.mark.parametrize(
    "failed_response",
    [
        build_error_response(429),
        build_error_response(503),
        make_delayed_responder(1.3),
        build_completion(""),
        build_completion(None),
        (200, {"choices": []}, {}),
        (200, b"<html>", {}),
        (200, b'{"choices": [{"mess', {"Content-Length": 500}),
    ],
    ids=["429", "503", "time-out", "empty", "null", "no choice", "no JSON", "broken off"],
)
def test_failed_request_is_retried_and_not_scored_as_other(run_judge, model_server, failed_response):
    model_server.queued_responses = [failed_response]
    report = run_judge()
    assert (report["items"], report["other"], report["failed"], len(model_server.requests)) == (4, 0, 0, 5)


def test_persistently_failing_item_is_retried_in_next_run(run_judge, model_server):
    model_server.answer = lambda prompt: (
        build_error_response(500) if "$3 + 1$" in prompt else build_completion("correct")
    )
    report = run_judge()
    assert (report["items"], report["other"], report["failed"], report["missing"]) == (3, 0, 1, 1)
    model_server.answer = lambda prompt: build_completion("incorrect")
    assert run_judge()["accuracy"] == 1


def test_truncated_reply_is_other_until_max_tokens_is_raised(run_judge, model_server):
    model_server.queued_responses = [build_completion("It is correct so f", "length")]
    assert [run_judge()[name] for name in ("other", "cut_off", "asked")] == [1, 1, 0]
    save_provider("local", by=None, max_tokens=4096)
    assert (run_judge()["other"], model_server.requests[-1]["max_tokens"]) == (0, 4096)


def test_rate_limits_and_concurrency_are_honoured(run_judge, batch, model_server):
    add_items(batch, 4)
    save_provider("local", by=None, at_once=2)
    model_server.answer = make_delayed_responder(0.05)
    run_judge()
    assert model_server.max_concurrency <= 2
    save_provider("local", by=None, at_once=1, per_minute=600)
    model_server.requests, model_server.queued_responses = [], [build_error_response(429, **{"Retry-After": "0.5"})]
    run_judge("--model", "again", "--limit", "3")
    intervals = [later["at"] - earlier["at"] for earlier, later in pairwise(model_server.requests)]
    assert intervals[0] >= 0.5
    assert sum(intervals) >= 0.65


def test_api_key_is_never_displayed_logged_or_sent_to_another_url(
    run_judge, model_server, admin, make_client, make_api_client, caplog
):
    model_server.answer = lambda prompt: build_error_response(401, f"Wrong key {model_server.KEY}")
    with pytest.raises(CommandError, match="401: Wrong key …"):
        run_judge()
    client = make_client(admin)
    pages = [client.get(path).text for path in ("/endpoints/", "/history/", "/jobs/", "/api/v1/endpoints/")]
    assert model_server.KEY not in str([pages, caplog.text, list(Job.objects.values()), list(Event.objects.values())])
    make_api_client(admin).post(
        "/api/v1/endpoints/", {"name": "local", "model": "tiny", "url": f"{model_server.url}/other"}
    )
    assert Provider.objects.get().key == ""


def test_custom_prompt_is_used_and_cannot_change_within_run(run_judge, batch, model_server, tmp_path):
    add_items(batch, [{"question": "Is {answer} a set?", "answer": "Yes."}])
    (tmp_path / "prompt").write_text("{question} | {answer} | {other}")
    run_judge("--prompt", tmp_path / "prompt")
    assert "Is {answer} a set? | Yes. | {other}" in model_server.prompts
    (tmp_path / "prompt").write_text("{question}{answer}")
    with pytest.raises(CommandError, match="Choose a new name"):
        run_judge("--prompt", tmp_path / "prompt")


def test_run_resumes_after_restart_and_cancel_keeps_stored_replies(transactional_db, batch, model_server, admin):
    add_items(batch, 196)
    save_provider("local", by=None, at_once=2)
    model_server.answer = make_delayed_responder(0.05)
    run = start_judge(batch, by=admin, task="answer_detection")
    with LiveServer(MATHVET_JOB_SILENCE_SECONDS="2"):
        wait_until(lambda: run.replies.count() >= 10)
    initial_count = run.replies.count()
    with LiveServer(MATHVET_JOB_SILENCE_SECONDS="2"):
        wait_until(lambda: run.replies.count() >= initial_count + 10)
        cancel_jobs(Job.objects.all())
        time.sleep(1.5)
        assert run.replies.count() < 200
        start_judge(batch, by=admin, task="answer_detection")
        wait_until(lambda: run.replies.count() == 200)
    assert len(model_server.requests) <= 202  # Only the two requests in flight at the kill are repeated.


def test_admin_adds_provider_and_runs_judge_in_browser(site, batch, model_server, admin):
    Provider.objects.all().delete()
    page = site.open_page(admin, "/endpoints/")
    for label, value in {"Name": "local", "Address": model_server.url, "Model": "tiny"}.items():
        page.get_by_label(label, exact=True).fill(value)
    with page.expect_navigation():
        page.get_by_role("button", name="Add it").click()
    page.goto("/batches/sums/models/")
    page.get_by_role("button", name="Send the items to the model").click()
    expect(page.locator(".stats")).to_contain_text("75.0%", timeout=30_000)
    expect(page.locator(".stats")).to_contain_text("Tokens sent40")


def test_persistently_failing_items_do_not_block_resumed_run(run_judge, batch, model_server, monkeypatch):
    random.seed(0)
    monkeypatch.setattr("review.llm.providers.dispatch.MAX_CONSECUTIVE_FAILURES", 2)
    save_provider("local", by=None, at_once=1)
    add_items(batch, 16, **build_verdict_fields(CORRECT))
    failing_expressions = [f"${row} + 1$" for row in batch.items.order_by("position").values_list("row", flat=True)[:5]]
    model_server.answer = lambda prompt: (
        build_error_response(400)
        if any(expression in prompt for expression in failing_expressions)
        else build_completion("correct")
    )
    for _ in range(10):
        with contextlib.suppress(CommandError):
            run_judge()
    # In serving order, every run would stop at the five failing items.
    assert any(map(str.isdigit, Run.objects.get().marks))
