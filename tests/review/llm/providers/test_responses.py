import json
import time
from email.utils import formatdate

import pytest
from django.core.management import CommandError

from mathvet.models import Job
from review.llm.providers.actions import save_provider
from review.models import Reply
from tests.factories import CORRECT, add_items, build_verdict_fields, make_batch
from tests.model_server import build_completion, build_error_response


@pytest.fixture
def batch(db):
    batch = make_batch(0)
    add_items(batch, 4, **build_verdict_fields(CORRECT))
    return batch


@pytest.fixture
def run_judge(batch, run_command, model_server):
    save_provider("local", by=None, at_once=1)
    return lambda: run_command("judge", "--batch", "sums", "--task", "answer_detection")


def respond_to_first_row(model_server, response):
    model_server.answer = lambda prompt: response if "$0 + 1$" in prompt else build_completion("Verdict: correct")


@pytest.mark.parametrize(
    ("response", "reason", "attempt_count"),
    [
        (build_completion("Verdict: incorrect", "abort"), "“abort”", 4),
        (build_completion("Verdict: incorrect", "error"), "“error”", 4),
        (build_completion("Verdict: incorrect", "content_filter"), "“content_filter”", 1),
        ((200, {"error": {"message": "Upstream died.", "code": 502}}, {}), "502: Upstream died.", 4),
        ((200, build_completion("Verdict: incorrect")[1] | {"error": "Overloaded."}, {}), "Overloaded.", 4),
        ((200, {"choices": [{"message": {"content": None, "refusal": "I decline."}}]}, {}), "I decline.", 1),
        (build_error_response(403, "Flagged by moderation."), "403: Flagged", 1),
        (build_error_response(429, "Request too large for tiny: Limit 30000, Requested 30601."), "too large", 1),
    ],
)
def test_failure_of_one_item_stores_no_verdict_and_spares_the_others(
    run_judge, model_server, response, reason, attempt_count
):
    respond_to_first_row(model_server, response)
    report = run_judge()
    assert (report["items"], report["accuracy"], report["failed"], report["missing"]) == (3, 1, 1, 1)
    assert reason in report["failures"][0]["reason"]
    assert len(model_server.requests) == 3 + attempt_count


def test_403_for_every_item_fails_the_job(run_judge, model_server):
    model_server.answer = lambda prompt: build_error_response(403, "No access.")
    with pytest.raises(CommandError, match="403: No access"):
        run_judge()


def test_content_list_is_joined_without_reasoning(run_judge, model_server):
    parts = [{"type": "text", "text": "Verdict: "}, {"type": "text", "text": "correct"}]
    model_server.answer = lambda prompt: build_completion([*parts, {"type": "thinking", "text": "Verdict: incorrect"}])
    assert run_judge()["accuracy"] == 1
    assert {reply.text for reply in Reply.objects.all()} == {"Verdict: correct"}


def test_openai_environment_variables_are_not_sent(run_judge, model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer leaked\nX-Team: leaked")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "leaked")
    run_judge()
    assert {request["key"] for request in model_server.requests} == {f"Bearer {model_server.KEY}"}
    assert "leaked" not in str(model_server.requests)


@pytest.mark.parametrize(("status", "is_date"), [(503, False), (503, True), (429, True)])
def test_retry_after_is_honoured(run_judge, model_server, status, is_date):
    model_server.queued_responses = [
        lambda prompt: build_error_response(
            status, **{"Retry-After": formatdate(time.time() + 1.7, usegmt=True) if is_date else "0.6"}
        )
    ]
    assert run_judge()["failed"] == 0
    assert model_server.requests[1]["at"] - model_server.requests[0]["at"] >= 0.6


def test_retry_after_of_a_day_fails_the_job_at_once(run_judge, model_server):
    model_server.queued_responses = [build_error_response(429, "Daily limit.", **{"Retry-After": "86400"})]
    with pytest.raises(CommandError, match="Daily limit"):
        run_judge()
    assert len(model_server.requests) == 1


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        ("temperature", 400, "Unsupported value: 'temperature' does not support 0 with this model."),
        ("max_tokens", 400, "Use 'max_completion_tokens' instead."),
        ("response_format", 400, "This response_format type is unavailable now."),
        ("response_format", 422, "Extra inputs are not permitted."),
        ("response_format", 500, "Failed to compile the grammar."),
    ],
)
def test_rejected_option_is_omitted_from_later_requests(run_judge, model_server, option, status, message):
    model_server.answer = lambda prompt: (
        build_error_response(status, message) if option in model_server.requests[-1] else build_completion("correct")
    )
    report = run_judge()
    assert (report["items"], report["failed"], len(model_server.requests)) == (4, 0, 5)
    assert report.get("temperature_rejected", False) == (option == "temperature")
    assert ("response_format" in model_server.requests[-1]) == (option != "response_format")


def test_structured_reply_is_requested_and_stored_as_text(run_judge, model_server):
    reply = json.dumps({"reasoning": "The wrong root is discarded.", "verdict": "correct"})
    model_server.answer = lambda prompt: build_completion(reply)
    assert run_judge()["accuracy"] == 1
    schema = model_server.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["verdict"]["enum"] == ["correct", "incorrect"]
    assert Reply.objects.first().text == "The wrong root is discarded.\n\nVerdict: correct"


@pytest.mark.parametrize(
    ("token_count", "fingerprint", "failed_count"), [(2048, None, 1), (4096, "fp_ollama", 1), (4300, "fp_ollama", 0)]
)
def test_truncated_prompt_is_a_failure(run_judge, batch, model_server, token_count, fingerprint, failed_count):
    add_items(
        batch, [{"question": "Long?", "answer": "Add one to both sides. " * 680}], **build_verdict_fields(CORRECT)
    )
    body = build_completion("correct")[1] | {"usage": {"prompt_tokens": token_count}, "system_fingerprint": fingerprint}
    model_server.answer = lambda prompt: (200, body, {}) if "Long?" in prompt else build_completion("correct")
    report = run_judge()
    assert (report["failed"], report["items"], report["tokens_in"]) == (
        failed_count,
        5 - failed_count,
        40 + token_count,
    )
    assert ("truncated the prompt" in report["last_failure"]) == bool(failed_count)


def test_failed_job_keeps_its_counts_and_tokens(run_judge, model_server):
    model_server.queued_responses = [build_completion("correct")] * 2 + [build_error_response(401, "Revoked.")]
    with pytest.raises(CommandError, match="Revoked"):
        run_judge()
    result = Job.objects.get(state="failed").result
    assert (result["asked"], result["failed"], result["tokens_in"], result["tokens_out"]) == (3, 1, 20, 6)
