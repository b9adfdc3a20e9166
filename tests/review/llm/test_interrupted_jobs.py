"""Test what the pages show when an endpoint refuses, hangs or rate-limits, and that cancelling frees the worker."""

import pytest
from playwright.sync_api import expect

from mathvet.jobs.actions import cancel_jobs
from mathvet.jobs.broker import CONCURRENCY_BY_QUEUE
from mathvet.jobs.models import Job, Queue
from review.llm.judges.actions import start_judge
from review.llm.providers.actions import save_provider
from tests.factories import COMPUTING_ERROR, add_items, build_verdict_fields, make_batch
from tests.live_server import wait_until
from tests.model_server import build_completion, build_error_response

FIX_COMPLETION = build_completion("<solution>It is $9$.</solution>")


@pytest.fixture
def batch(site, model_server):
    save_provider("local", by=None, at_once=1, timeout=300)
    batch = make_batch(0)
    add_items(batch, 20, **build_verdict_fields(COMPUTING_ERROR))
    return batch


def start_suggestions(site, admin):
    page = site.open_page(admin, "/batches/sums/fixes/")
    page.get_by_role("button", name="Send the faulty items to the model").click()
    return page, page.locator("section", has=page.get_by_role("heading", name="Fixes from a model")).last


def start_judge_in_browser(site, admin, name="tiny"):
    page = site.open_page(admin, "/batches/sums/models/?task=answer_detection")
    page.locator("#judge-model").fill(name)
    page.get_by_role("button", name="Send the items to the model").click()
    page.wait_for_selector("#run")
    return page


def test_refused_suggestion_job_shows_fixes_failures_and_tokens(site, batch, model_server, admin):
    model_server.queued_responses = [FIX_COMPLETION] * 5 + [build_completion("No.")]
    model_server.answer = lambda prompt: build_error_response(402, "Out of credit.")
    _page, panel = start_suggestions(site, admin)
    expect(panel).to_contain_text("Proposed: 5. Unusable replies: 1. Failed requests: 1. Tokens: 78.", timeout=60_000)
    expect(panel.get_by_role("listitem")).to_have_text(
        ["1 × The model's reply holds no corrected text.", "1 × The endpoint answered 402: Out of credit."]
    )
    expect(panel.locator(".job .badge")).to_have_text("Failed", timeout=30_000)
    expect(panel.get_by_role("link", name="Review fixes")).to_be_visible()


def test_cancelled_suggestion_job_shows_fixes_and_tokens(site, batch, model_server, admin):
    model_server.queued_responses, model_server.answer = [FIX_COMPLETION] * 5, model_server.hang_until_closed
    page, panel = start_suggestions(site, admin)
    expect(panel.locator(".job")).to_contain_text("No reply for", timeout=60_000)
    expect(panel.locator(".job")).not_to_contain_text("left")
    panel.get_by_role("button", name="Cancel").click()
    expect(panel.locator(".job .badge")).to_have_text("Cancelled", timeout=30_000)
    page.reload()
    expect(panel).to_contain_text("Proposed: 5. Unusable replies: 0. Failed requests: 0. Tokens: 65.", timeout=30_000)


def test_rate_limited_judge_shows_the_cause_and_no_estimate(site, batch, model_server, admin):
    model_server.queued_responses = [build_completion("incorrect")] * 5
    model_server.answer = lambda prompt: build_error_response(429, "Slow down.", **{"Retry-After": "200"})
    page = start_judge_in_browser(site, admin)
    job = page.locator(".job")
    expect(job).to_contain_text("Waiting before the next request. The endpoint answered 429: Slow", timeout=60_000)
    expect(job).not_to_contain_text("left")
    job.get_by_role("button", name="Cancel").click()
    expect(page.locator("#run")).to_contain_text("1 × The endpoint answered 429: Slow down.", timeout=30_000)
    expect(page.locator(".stats")).to_contain_text("Tokens sent50")


def test_cancelled_hung_judges_free_their_workers(site, batch, model_server, admin):
    model_server.answer, worker_count = model_server.hang_until_closed, CONCURRENCY_BY_QUEUE[Queue.MODELS]
    for index in range(worker_count):
        start_judge(batch, by=admin, task="answer_detection", model=f"hung-{index}")
    Job.objects.update(alive_at="2000-01-01T00:00Z")  # the server finds jobs of this process only by requeueing them
    wait_until(lambda: len(model_server.requests) == worker_count)
    model_server.answer = lambda prompt: build_completion("incorrect")
    page = start_judge_in_browser(site, admin)
    expect(page.locator(".job")).to_contain_text("Waiting")
    cancel_jobs(Job.objects.filter(state="running"))
    expect(page.locator(".job .badge")).to_have_text("Done", timeout=30_000)
