"""Sends many prompts to one provider with bounded concurrency. Completions cost money, so each is stored on arrival."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any

from django.utils import translation
from django.utils.translation import gettext as _
lazy from anyio.from_thread import start_blocking_portal

from mathvet.errors import UnavailableError
from mathvet.jobs.runner import Progress
from review.llm.providers.client import Completion, ProviderClient
from review.llm.providers.models import Provider

MAX_CONSECUTIVE_FAILURES = 12
MAX_FAILURE_REASONS = 10
CANCELLATION_GRACE_SECONDS = 2  # replies that arrive this soon after a cancellation are still stored


class RequestStats:
    """A job's request, failure and token counts. `result` is the job's result, to which the caller may add."""

    def __init__(self, progress: Progress, **initial_values: Any) -> None:
        """Continue from the result of an interrupted attempt, except for its failures: those items are retried."""
        self._progress = progress
        self.result: dict[str, Any] = {"asked": 0, "tokens_in": 0, "tokens_out": 0} | initial_values
        self.result |= (progress.job.result or {}) | {"failed": 0, "last_failure": "", "failures": []}
        self.finished_count = self.consecutive_failures = 0

    def add_completion(self, completion: Completion) -> None:
        self.result["tokens_in"] += completion.tokens_in
        self.result["tokens_out"] += completion.tokens_out
        if completion.is_finished or completion.failure:
            self.result["asked"] += 1
            self.finished_count += 1
            self.consecutive_failures = self.consecutive_failures + 1 if completion.failure else 0
        if completion.failure:
            self.result["failed"] += 1
            self.result["last_failure"] = completion.failure
            self.add_failure_reason(completion.failure)

    def add_failure_reason(self, reason: str) -> None:
        failures = self.result["failures"]
        if entry := next((entry for entry in failures if entry["reason"] == reason), None):
            entry["count"] += 1
        elif len(failures) < MAX_FAILURE_REASONS:
            failures.append({"reason": reason, "count": 1})

    def save_result(self) -> None:
        self._progress.save_partial_result(self.result)


def request_completions[RequestKey](
    progress: Progress,
    provider: Provider,
    prompts: Iterable[tuple[RequestKey, str]],
    total: int,
    store_completions: Callable[[list[tuple[RequestKey, Completion]]], None],
    stats: RequestStats,
    response_schema: dict[str, Any] | None = None,
) -> None:
    """Request a completion for each (key, prompt) in `prompts`, and keep `stats` saved as the job's partial result.

    `store_completions` also receives the failed completions, so that their tokens are counted.
    """
    client = ProviderClient(provider, response_schema)
    pending, running = iter(prompts), dict[Future[None], tuple[RequestKey, Completion]]()
    stop_reason, last_reply_time = "", time.monotonic()

    async def send_prompt(prompt: str, completion: Completion) -> None:
        with translation.override(progress.job.language):
            await client.request_completion(prompt, completion)

    def collect_results(futures: Iterable[Future[None]]) -> None:
        completions = [running.pop(future) for future in futures]
        for _key, completion in completions:
            stats.add_completion(completion)
        if client.is_temperature_rejected:
            stats.result["temperature_rejected"] = True
        try:
            if received := [entry for entry in completions if entry[1].is_finished or entry[1].failure]:
                store_completions(received)
        finally:
            stats.save_result()

    with start_blocking_portal() as portal:
        try:
            while True:
                status_message = _describe_wait(client, progress, time.monotonic() - last_reply_time)
                progress.report_progress(stats.finished_count, total, status_message)
                for key, prompt in islice(pending, 0 if stop_reason else provider.at_once - len(running)):
                    completion = Completion()
                    running[portal.start_task_soon(send_prompt, prompt, completion)] = key, completion
                if not running:
                    break
                if finished := wait(running, timeout=0.25, return_when=FIRST_COMPLETED).done:
                    last_reply_time = time.monotonic()
                    for future in finished:
                        future.result()  # re-raise unexpected errors
                    collect_results(finished)
                if stop_reason := stop_reason or _get_stop_reason(client, stats, total):
                    portal.call(client.stop_sending)
        finally:
            portal.call(client.stop_sending)
            for future in wait(running, timeout=CANCELLATION_GRACE_SECONDS).not_done:
                future.cancel()  # closes the connection, so the endpoint stops generating
            portal.call(client.close_connections)
            collect_results(list(running))
    if stop_reason:
        raise UnavailableError(stop_reason)


def _get_stop_reason(client: ProviderClient, stats: RequestStats, total: int) -> str:
    if client.fatal_error or stats.consecutive_failures < min(MAX_CONSECUTIVE_FAILURES, total):
        return client.fatal_error
    return _("The requests keep failing. What was answered is kept. %(why)s") % {"why": stats.result["last_failure"]}


def _describe_wait(client: ProviderClient, progress: Progress, idle_seconds: float) -> str:
    """Return why the job is not advancing, or "" if it is."""
    if client.is_throttled:
        message = _("Waiting before the next request.")
    elif progress.is_stalled() and idle_seconds >= 1:
        message = _("No reply for %(seconds)d s.") % {"seconds": idle_seconds}
    else:
        return ""
    return f"{message} {client.retry_reason}".strip()
