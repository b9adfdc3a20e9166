"""A chat completion client with rate limiting and retries. It redacts the API key from error messages.

It is asynchronous so that a request can be aborted, and uses plain HTTP because the `openai` library adds credentials
from the server's environment to every request.
"""

import asyncio
import contextlib
import json
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

lazy import httpx2

from mathvet.translation import gettext as _
from review.llm.providers.responses import (
    Recovery,
    RequestError,
    check_response_error,
    get_token_counts,
    parse_completion,
)

if TYPE_CHECKING:
    from review.llm.providers.models import Provider

MAX_ATTEMPTS = 4
MAX_RATE_LIMIT_RETRIES = 20
INITIAL_BACKOFF_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 300
MAX_RETRY_AFTER_SECONDS = 3600
MAX_REASON_LENGTH = 300
_INVALID_REQUEST_STATUSES = (400, 422)
_RESPONSE_FORMAT_PATTERN = re.compile(r"response.?format|json.?schema|structured|guided|grammar", re.IGNORECASE)


@dataclass
class Completion:
    """A model's reply, or the reason in `failure`. Token counts include every attempt, because each is billed."""

    text: str = ""
    truncated: bool = False
    failure: str = ""
    is_finished: bool = False  # false if the job stopped before the request succeeded or finally failed
    tokens_in: int = 0
    tokens_out: int = 0


class ProviderClient:
    """Shared by a job's requests, so that a rate-limit response delays all of them."""

    def __init__(self, provider: Provider, response_schema: dict[str, Any] | None = None) -> None:
        """`response_schema` is a JSON schema for the replies. It is dropped if the endpoint rejects it."""
        self.provider = provider
        self.fatal_error = ""  # why no request can succeed, as with an invalid key
        self.retry_reason = ""  # the latest error, until a request succeeds
        self._key = provider.key
        self._http = httpx2.AsyncClient(
            headers={"Content-Type": "application/json"}
            | ({"Authorization": f"Bearer {self._key}"} if self._key else {}),
            timeout=None,
            limits=httpx2.Limits(max_connections=None),
            follow_redirects=True,
        )
        self._options: dict[str, Any] = {"model": provider.model, "max_tokens": provider.max_tokens}
        if provider.temperature is not None:
            self._options["temperature"] = provider.temperature
        if response_schema:
            json_schema = {"name": "reply", "strict": True, "schema": response_schema}
            self._options["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        self._has_succeeded = False
        self._stop_event = asyncio.Event()
        self._next_request_time = self._throttled_until = 0.0

    @property
    def is_throttled(self) -> bool:
        return time.monotonic() < self._throttled_until

    @property
    def is_temperature_rejected(self) -> bool:
        return self.provider.temperature is not None and "temperature" not in self._options

    def stop_sending(self) -> None:
        """Send no more requests. Those in flight continue. Call it in the event loop."""
        self._stop_event.set()

    async def close_connections(self) -> None:
        await self._http.aclose()

    async def request_completion(self, prompt: str, completion: Completion) -> None:
        """Fill in `completion` for `prompt`. It is updated in place, so an aborted call keeps its token counts."""
        failure_count = throttle_count = 0
        while not completion.is_finished and await self._wait_for_rate_limit():
            try:
                completion.text, completion.truncated = await self._negotiate_request(prompt, completion)
            except RequestError as error:
                self.retry_reason = completion.failure = self._redact_reason(str(error))
                if error.recovery == Recovery.THROTTLE:
                    throttle_count += 1
                else:
                    failure_count += 1
                can_retry = failure_count < MAX_ATTEMPTS and throttle_count < MAX_RATE_LIMIT_RETRIES
                retry_count = throttle_count if error.recovery == Recovery.THROTTLE else failure_count
                completion.is_finished = not (await self._prepare_retry(error, retry_count, can_retry))
            else:
                self.retry_reason = completion.failure = ""
                self._has_succeeded = completion.is_finished = True

    async def _prepare_retry(self, error: RequestError, retry_count: int, can_retry: bool) -> bool:
        """Back off as `error` requires. Return whether to send the request again."""
        if error.recovery == Recovery.SKIP_ITEM:
            return False
        if error.recovery == Recovery.ABORT_JOB or (error.retry_after or 0) > MAX_RETRY_AFTER_SECONDS:
            self.fatal_error = self.fatal_error or self.retry_reason
            self.stop_sending()
            return False
        backoff_seconds = min(INITIAL_BACKOFF_SECONDS * 2 ** (retry_count - 1), MAX_BACKOFF_SECONDS)
        if error.recovery == Recovery.THROTTLE or error.retry_after:
            resume_time = time.monotonic() + (error.retry_after or backoff_seconds)
            self._throttled_until = max(self._throttled_until, resume_time)
        elif can_retry:
            await self._sleep_unless_stopped(backoff_seconds)
        return can_retry

    def _redact_reason(self, reason: str) -> str:
        reason = reason.replace(self._key, "…") if self._key else reason
        return " ".join(reason.split())[:MAX_REASON_LENGTH].encode(errors="replace").decode()

    async def _wait_for_rate_limit(self) -> bool:
        """Wait until the next request may be sent. Return False if the client was stopped."""
        while not self._stop_event.is_set():
            now = time.monotonic()
            if (delay := max(self._next_request_time, self._throttled_until) - now) <= 0:
                self._next_request_time = now + (60 / self.provider.per_minute if self.provider.per_minute else 0)
                return True
            await self._sleep_unless_stopped(delay)
        return False

    async def _sleep_unless_stopped(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stop_event.wait(), seconds)

    async def _negotiate_request(self, prompt: str, completion: Completion) -> tuple[str, bool]:
        """Send the request, and again without each option that the endpoint rejects. Later requests omit those too."""
        initial_options, options = self._options, dict(self._options)
        while True:
            try:
                reply = await self._send_request(prompt, options, completion)
            except RequestError as error:
                if self._stop_event.is_set() or not (name := self._find_rejected_option(error, options)):
                    raise
                if name == "max_tokens":
                    options["max_completion_tokens"] = options[name]  # newer hosted models accept only this
                del options[name]
            else:
                if options != initial_options:
                    self._options = options
                return reply

    def _find_rejected_option(self, error: RequestError, options: dict[str, Any]) -> str | None:
        message, is_invalid = str(error), error.status in _INVALID_REQUEST_STATUSES
        if is_invalid and "max_tokens" in options and "max_completion_tokens" in message:
            return "max_tokens"
        if is_invalid and "temperature" in options and "temperature" in message.casefold():
            return "temperature"
        # Some servers do not name the field that they reject.
        is_format_rejected = (is_invalid and not self._has_succeeded) or (
            error.status and _RESPONSE_FORMAT_PATTERN.search(message)
        )
        return "response_format" if "response_format" in options and is_format_rejected else None

    async def _send_request(self, prompt: str, options: dict[str, Any], completion: Completion) -> tuple[str, bool]:
        provider, body = self.provider, None
        content = json.dumps(options | {"messages": [{"role": "user", "content": prompt}]})
        try:
            async with asyncio.timeout(provider.timeout):  # for the whole response: some servers send filler bytes
                response = await self._http.post(f"{provider.url.rstrip('/')}/chat/completions", content=content)
        except TimeoutError:
            message = _("The endpoint did not answer within %(seconds)d s.")
            raise RequestError(message % {"seconds": provider.timeout}) from None
        except httpx2.HTTPError, httpx2.InvalidURL:
            message = _("The endpoint at %(url)s cannot be reached, or hung up.")
            raise RequestError(message % {"url": provider.url}) from None
        with contextlib.suppress(ValueError, RecursionError):
            body = response.json()
        tokens_in, tokens_out = get_token_counts(body)
        completion.tokens_in += tokens_in
        completion.tokens_out += tokens_out
        check_response_error(response.status_code, response.headers, body, response.text)
        return parse_completion(body, prompt)
