"""Parses a chat completion response into a reply or an error, and classifies the error."""

import contextlib
import enum
import math
import re
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from mathvet.translation import gettext as _

_COMPLETE_REASONS = {"", "stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "complete", "completed"}
_TRUNCATED_REASONS = {"length", "max_tokens", "model_length"}
_FILTERED_REASONS = {"content_filter", "safety", "refusal"}
_TOO_LARGE_PATTERN = re.compile(r"too (?:large|long)|must be reduced|context[ _]length", re.IGNORECASE)

# Splits text as tokenizers do before they merge characters, so a prompt has at least about as many tokens as pieces.
_PIECE_PATTERN = re.compile(
    r"[\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\w\n]?[^\W\d_\u3040-\u30ff\u4e00-\u9fff]+|\d{1,3}|[^\w\s]+"
)
_MIN_TOKENS_PER_PIECE = 0.85
_MIN_CONTEXT_TOKENS = 1000  # shorter prompts fit every context window
# Ollama reports the size that it truncated a prompt to: its context length, or half of that plus 2.
_OLLAMA_TRUNCATED_SIZES = {2**exponent + offset for exponent in range(11, 21) for offset in (-1, 0, 2)} | {1026}


class Recovery(enum.Enum):
    """What the client does after an error."""

    RETRY = enum.auto()
    THROTTLE = enum.auto()  # delay every request, then retry
    SKIP_ITEM = enum.auto()  # this prompt cannot succeed
    ABORT_JOB = enum.auto()  # no prompt can succeed


class RequestError(Exception):
    def __init__(
        self, reason: str, recovery: Recovery = Recovery.RETRY, status: int = 0, retry_after: float | None = None
    ) -> None:
        super().__init__(reason)
        self.recovery, self.status, self.retry_after = recovery, status, retry_after


def _get_value(value: Any, *path: str | int) -> Any:
    """Return the value at `path` in the JSON `value`, or None."""
    with contextlib.suppress(LookupError, TypeError):
        for key in path:
            value = value[key]
        return value
    return None


def get_token_counts(body: Any) -> tuple[int, int]:
    """Return the prompt and completion token counts in `body`, or 0 for one that is missing or invalid."""
    tokens_in, tokens_out = (
        count if isinstance(count, int) and 0 < count < 10**9 else 0
        for count in (_get_value(body, "usage", "prompt_tokens"), _get_value(body, "usage", "completion_tokens"))
    )
    return tokens_in, tokens_out


def check_response_error(status: int, headers: Mapping[str, str], body: Any, text: str) -> None:
    """Raise RequestError if the response reports an error. Gateways report some in the body of a 200 response."""
    error = _get_value(body, "error") or _get_value(body, 0, "error") or _get_value(body, "choices", 0, "error")
    if status < 300 and not error and _get_value(body, "object") != "error":
        return
    error = error or body
    code = str(_get_value(error, "code"))
    if status < 300 and re.fullmatch("[45][0-9]{2}", code):
        status = int(code)
    message = str(_get_value(error, "message") or (error if isinstance(error, str) else text))
    if isinstance(parameter := _get_value(error, "param"), str) and parameter not in message:
        message += f" ({parameter})"
    if status in (401, 402, 404) or code in ("insufficient_quota", "invalid_api_key"):
        recovery = Recovery.ABORT_JOB
    elif status < 500 and _TOO_LARGE_PATTERN.search(message):
        recovery = Recovery.SKIP_ITEM
    elif status == 429 or code == "rate_limit_exceeded":
        recovery = Recovery.THROTTLE
    else:  # 403 may concern one prompt only: moderation and firewalls use it
        recovery = Recovery.SKIP_ITEM if 400 <= status < 500 and status not in (408, 409) else Recovery.RETRY
    reason = _("The endpoint answered %(status)d: %(message)s") % {"status": status, "message": message}
    raise RequestError(reason, recovery, status, _parse_retry_after(headers.get("retry-after", "")))


def _parse_retry_after(header: str) -> float | None:
    """Return the delay in a Retry-After `header`, which holds seconds or an HTTP date."""
    with contextlib.suppress(ValueError):
        return max(0, seconds) if math.isfinite(seconds := float(header)) else None
    with contextlib.suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(header)
        return max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
    return None


def parse_completion(body: Any, prompt: str) -> tuple[str, bool]:
    """Return the reply in `body` and whether it is truncated. Raise RequestError unless it answers all of `prompt`."""
    message = _get_value(body, "choices", 0, "message")
    finish_reason = str(_get_value(body, "choices", 0, "finish_reason") or "").casefold()
    if finish_reason not in _COMPLETE_REASONS | _TRUNCATED_REASONS:
        reason = _("The endpoint ended the reply with finish_reason “%(reason)s”.") % {"reason": finish_reason}
        raise RequestError(reason, Recovery.SKIP_ITEM if finish_reason in _FILTERED_REASONS else Recovery.RETRY)
    if not isinstance(message, dict):
        raise RequestError(_("The endpoint's reply is not a chat completion. Does its address end in /v1?"))
    if refusal := message.get("refusal"):
        raise RequestError(_("The model refused: %(message)s") % {"message": refusal}, Recovery.SKIP_ITEM)
    _check_prompt_complete(body, prompt)
    text, is_truncated = _join_text_parts(message.get("content")), finish_reason in _TRUNCATED_REASONS
    if not text.strip() and not is_truncated:
        raise RequestError(_("The model's reply was empty."))
    return text.encode(errors="replace").decode(), is_truncated


def _join_text_parts(content: Any) -> str:
    """Return the text of `content`, a string or a list of parts. Parts that hold reasoning are left out."""
    if isinstance(content, list):
        return "".join(map(_join_text_parts, content))
    if isinstance(content, dict):
        return _join_text_parts(content.get("text")) if content.get("type") in (None, "text", "output_text") else ""
    return content if isinstance(content, str) else ""


def _check_prompt_complete(body: Any, prompt: str) -> None:
    token_count = get_token_counts(body)[0]
    min_token_count = _MIN_TOKENS_PER_PIECE * len(_PIECE_PATTERN.findall(prompt))
    is_at_limit = _get_value(body, "system_fingerprint") == "fp_ollama" and token_count in _OLLAMA_TRUNCATED_SIZES
    if is_at_limit or (0 < token_count < min_token_count and min_token_count > _MIN_CONTEXT_TOKENS):
        message = _(
            "The endpoint truncated the prompt to %(count)d tokens. Raise its context length "
            "(OLLAMA_CONTEXT_LENGTH for Ollama)."
        )
        raise RequestError(message % {"count": token_count}, Recovery.SKIP_ITEM)
