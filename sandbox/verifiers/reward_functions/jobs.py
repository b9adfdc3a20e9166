"""The job that audits a batch against a reward function. It saves results as it goes, so a rerun resumes."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.models import Batch
from annotator.flags.queries import get_flags
from annotator.items.references import get_items_with_reference
from annotator.labelling.flagging import NewFlag, replace_flags
from mathvet.db.deletion import delete_cascade
from mathvet.errors import UserError
from mathvet.jobs.models import Queue
from mathvet.jobs.registry import OnConflict, register_job
from mathvet.jobs.runner import Progress
from sandbox.runners import get_runner
from sandbox.verifiers.reward_functions.models import FLAG_CODES, REWARD_AUDIT, RewardFunction, RewardResult
from sandbox.verifiers.reward_functions.report import build_result_filter, get_reward_function, summarize_results
from sandbox.verifiers.reward_functions.rows import load_rows
from sandbox.verifiers.reward_functions.scoring import (
    Call,
    RewardCode,
    Row,
    detect_template,
    list_separating_rewards,
    score_rows,
)

CHUNK_SIZE = 1000
MAX_CHUNK_LENGTH = 8_000_000  # characters of rows that one sandbox receives
CALIBRATION_ROW_COUNT = 50
TEMPLATE_ROW_COUNT = 6
WRITE_INTERVAL_SECONDS = 2


class Upload(NamedTuple):
    filename: str
    source: str
    function_name: str
    template: str  # empty to detect it
    full_reward: float | None  # None to detect it

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()


@register_job(
    "reward_audit",
    gettext_noop("Auditing the reward function"),
    Queue.SANDBOX,
    subject="reward_audit:{batch_id}",
    on_conflict=OnConflict.REUSE,
)
def audit_reward_function(
    progress: Progress, batch_id: int, upload: dict[str, Any] | None, again: bool = False
) -> dict[str, Any]:
    batch = Batch.objects.get(pk=batch_id)
    function, items = get_reward_function(batch), get_items_with_reference(batch).order_by("row")
    item_ids, results = list(items.values_list("pk", flat=True)), list[RewardResult]()
    if upload:
        request = Upload(**upload)
        request_digest = request.digest
    elif function:
        request = Upload(function.filename, *function.code, function.full_reward)
        request_digest = function.request_digest
    else:
        raise UserError(_("This batch has no reward function yet. Choose a file."))
    if again or not function or function.out_of_date or function.request_digest != request_digest:
        # The previous function is kept until the new one has loaded and run.
        function, results = _calibrate_function(progress, batch, request, item_ids)
        function.request_digest = request_digest
        _replace_function(progress, function, results)
    _clear_stale_flags(progress, batch)
    pending_ids = list(items.exclude(build_result_filter()).values_list("pk", flat=True))
    done_count, written_at, results = len(item_ids) - len(pending_ids), time.monotonic(), []
    for item_id, calls in _score_items(batch, function.code, pending_ids):
        results.append(RewardResult.from_calls(function, item_id, calls))
        done_count += 1
        progress.report_progress(done_count, len(item_ids))
        if len(results) >= CHUNK_SIZE or time.monotonic() - written_at > WRITE_INTERVAL_SECONDS:
            _save_results(progress, results)
            results, written_at = [], time.monotonic()
    _save_results(progress, results)
    return summarize_results(batch, function)


def _calibrate_function(
    progress: Progress, batch: Batch, upload: Upload, item_ids: list[int]
) -> tuple[RewardFunction, list[RewardResult]]:
    """Score a sample of `item_ids`, and detect what `upload` leaves open. Return the unsaved function and results."""
    sample_ids = item_ids[:: len(item_ids) // CALIBRATION_ROW_COUNT + 1]
    code, calls_by_item = RewardCode(upload.source, upload.function_name, upload.template), {}
    if not code.template:
        rows = list(load_rows(batch, sample_ids[:: len(sample_ids) // TEMPLATE_ROW_COUNT + 1]).values())
        code = code._replace(template=detect_template(get_runner(), code, rows))
    for item_id, calls in _score_items(batch, code, sample_ids):
        calls_by_item[item_id] = calls
        progress.report_progress(len(calls_by_item), len(item_ids))
    detected_reward = max(list_separating_rewards(list(calls_by_item.values())), default=1.0)
    function = RewardFunction(
        batch=batch,
        filename=upload.filename,
        full_reward=detected_reward if upload.full_reward is None else upload.full_reward,
        version=REWARD_AUDIT.version,
        **code._asdict(),
    )
    return function, [RewardResult.from_calls(function, item_id, calls) for item_id, calls in calls_by_item.items()]


def _score_items(batch: Batch, code: RewardCode, item_ids: Sequence[int]) -> Iterator[tuple[int, list[Call]]]:
    runner, rows, length = get_runner(), dict[int, Row](), 0
    for chunk in batched(item_ids, CHUNK_SIZE // 4):
        for item_id, row in load_rows(batch, chunk).items():
            rows[item_id] = row
            length += len(str(row))
            if len(rows) >= CHUNK_SIZE or length >= MAX_CHUNK_LENGTH:
                yield from zip(rows, score_rows(runner, code, list(rows.values())), strict=True)
                rows, length = {}, 0
    yield from zip(rows, score_rows(runner, code, list(rows.values())), strict=True)


@transaction.atomic
def _replace_function(progress: Progress, function: RewardFunction, results: list[RewardResult]) -> None:
    Batch.objects.select_for_update(no_key=True).get(pk=function.batch_id)
    progress.check_ownership()
    previous = RewardFunction.objects.filter(batch=function.batch_id)
    list(previous.select_for_update().values_list("pk"))  # waits for a draft's result that is being stored
    delete_cascade(previous)
    function.save()
    _save_results(progress, results)


def _clear_stale_flags(progress: Progress, batch: Batch) -> None:
    """Delete the flags that a replaced function left."""
    flagged_ids = get_flags(batch, REWARD_AUDIT.flag_codes).values("item")
    stale_items = batch.item_set.filter(pk__in=flagged_ids).exclude(build_result_filter())
    for chunk in batched(list(stale_items.values_list("pk", flat=True)), CHUNK_SIZE):
        with transaction.atomic():
            progress.check_ownership()
            replace_flags(REWARD_AUDIT, dict.fromkeys(chunk, ()))


@transaction.atomic
def _save_results(progress: Progress, results: list[RewardResult]) -> None:
    progress.check_ownership()
    flags = {result.item_id: [NewFlag(FLAG_CODES[finding]) for finding in result.findings] for result in results}
    replace_flags(REWARD_AUDIT, flags)
    RewardResult.objects.bulk_create(results, ignore_conflicts=True)
