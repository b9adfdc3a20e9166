"""Runs a model as a judge. A run requests only the rows that have no reply, so resuming repeats no request."""

import random
from collections.abc import Iterator
from itertools import batched
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items.models import Content
from mathvet.accounts.models import User
from mathvet.errors import ConflictError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.actions import create_job, start_job
from mathvet.jobs.models import Queue
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import JobStoppedError, Progress
from review.llm.judges.prompts import build_reply_schema, render_prompt, validate_prompt
from review.llm.providers.actions import get_provider
from review.llm.providers.client import Completion
from review.llm.providers.dispatch import RequestStats, request_completions
from review.llm.providers.models import Provider
from review.llm.scoring.actions import refresh_suspects, validate_model_name
from review.llm.scoring.leaderboard import build_run_report
from review.llm.scoring.models import Reply, Run
from review.llm.scoring.replies import format_reply, parse_reply
from review.llm.scoring.scoring_views import get_scoring_view
from review.llm.scoring.verdicts import VerdictIndex

CHUNK_SIZE = 200
_TEXT_FIELDS = ("question", "answer", "reference_answer")


@transaction.atomic
def start_judge(
    batch: Batch,
    *,
    by: User | None,
    task: str,
    endpoint: str = "",
    model: str = "",
    prompt: str = "",
    limit: int | None = None,
    labelled: bool = False,
) -> Run:
    """Start a run, or resume the one named `model`. If `by` is None, the job is only created and the caller runs it."""
    check_not_archived(Batch.objects.select_for_update(no_key=True).get(pk=batch.pk))
    view, provider = get_scoring_view(task), get_provider(endpoint)
    lookup = {"task_name": view.name, "model_name": validate_model_name(model or provider.model), "listed": True}
    run = batch.model_runs.filter(**lookup).first()
    prompt = validate_prompt(view, prompt or (run.prompt if run else ""))
    run_settings = {"prompt": prompt, "asked_model": provider.model, "temperature": provider.temperature}
    run = run or batch.model_runs.create(**lookup, **run_settings)
    if any(getattr(run, name) != value for name, value in run_settings.items()):
        if run.marks:
            raise ConflictError(
                _("This name holds predictions from another model, prompt or temperature. Choose a new name.")
            )
        vars(run).update(run_settings)
    arguments = {"run_id": run.pk, "provider_name": provider.name, "limit": limit, "labelled_only": labelled}
    run.job = (start_job if by else create_job)(run_judge, by=by, batch=batch, **arguments)
    run.save()
    record_event(by, Topic.MODEL, gettext_noop("Started a judge"), batch=batch, endpoint=provider.name, task=task)
    return run


def resume_judge(run: Run, *, by: User) -> Run:
    if not (run.asked_model and run.job):
        raise ConflictError(_("These predictions came from a file."))
    arguments = run.job.arguments
    options = {
        "endpoint": arguments["provider_name"],
        "limit": arguments["limit"],
        "labelled": arguments["labelled_only"],
    }
    return start_judge(run.batch, by=by, task=run.task_name, model=run.model_name, **options)


@register_job(
    "judge",
    gettext_noop("Asking the judge"),
    Queue.MODELS,
    subject="judge:{run_id}",
    conflict_message=gettext_noop("This judge is already running."),
)
def run_judge(
    progress: Progress, run_id: int, provider_name: str, limit: int | None, labelled_only: bool
) -> dict[str, Any]:
    run, provider = (
        Run.objects.select_related("batch").filter(pk=run_id, job=progress.job).first(),
        get_provider(provider_name),
    )
    if run is None:
        raise ConflictError(_("A later job has taken this judge over."))
    if provider.model != run.asked_model:
        raise ConflictError(_("The endpoint now has another model. Start a judge with a new name."))
    rows = _list_pending_rows(run, provider, limit, labelled_only)
    truncated_replies = run.replies.filter(cut_off_at__isnull=False)
    stats = RequestStats(progress, cut_off=truncated_replies.count())

    def store_completions(completions: list[tuple[int, Completion]]) -> None:
        _store_completions(run_id, provider, completions)
        if stats.result["cut_off"] or any(completion.truncated for _row, completion in completions):
            stats.result["cut_off"] = truncated_replies.count()

    try:
        prompts, schema = _iter_prompts(run, rows), build_reply_schema(run.task)
        request_completions(progress, provider, prompts, len(rows), store_completions, stats, schema)
    finally:
        if Batch.objects.filter(pk=run.batch_id).exists():
            refresh_suspects(run.batch)
    run.refresh_from_db()
    return build_run_report(run) | stats.result


def _list_pending_rows(run: Run, provider: Provider, limit: int | None, labelled_only: bool) -> list[int]:
    """Return the rows that still need a reply.

    `limit` is applied in the batch's shuffled order, so that it, or an early stop, gives a random sample.
    """
    items = run.batch.originals
    for side in run.task.side.chain:
        if side.presence_column:
            items = items.filter(**{side.presence_column: True})
        if side.prerequisite:
            items = items.exclude(**{f"{side.prerequisite.column}__in": side.prerequisite.error_codes})
    rows = [
        row for _position, row in sorted((abs(position), row) for position, row in items.values_list("position", "row"))
    ]
    if labelled_only or run.task.granularity == "type":
        covered_rows = set(VerdictIndex(run.batch, run.task).rows.tolist())
        rows = [row for row in rows if row in covered_rows]
    truncated_rows = set(run.replies.filter(cut_off_at__lt=provider.max_tokens).values_list("row", flat=True))
    pending_rows = [row for row in rows[:limit] if row in truncated_rows or not run.has_prediction(row)]
    random.shuffle(pending_rows)  # otherwise rows that always fail would come first and abort every later run
    return pending_rows


def _iter_prompts(run: Run, rows: list[int]) -> Iterator[tuple[int, str]]:
    for chunk in batched(rows, CHUNK_SIZE):
        items = run.batch.item_set.filter(version=0, row__in=chunk)
        texts = {
            text["item__row"]: text
            for text in Content.objects.filter(item__in=items).values("item__row", *_TEXT_FIELDS)
        }
        yield from ((row, render_prompt(run.prompt, dict(texts[row]))) for row in chunk if row in texts)


@transaction.atomic
def _store_completions(run_id: int, provider: Provider, completions: list[tuple[int, Completion]]) -> None:
    run = Run.objects.select_for_update().filter(pk=run_id).first()
    if run is None:
        raise JobStoppedError
    replies = {row: completion for row, completion in completions if not completion.failure}
    run.set_predictions(
        {row: parse_reply(run.task, reply.text, truncated=reply.truncated) for row, reply in replies.items()}
    )
    run.tokens_in += sum(completion.tokens_in for _row, completion in completions)
    run.tokens_out += sum(completion.tokens_out for _row, completion in completions)
    run.updated_at = timezone.now()
    run.save(update_fields=["marks", "tokens_in", "tokens_out", "updated_at"])
    Reply.objects.bulk_create(
        [
            Reply(
                run=run,
                row=row,
                text=format_reply(reply.text),
                cut_off_at=provider.max_tokens if reply.truncated else None,
            )
            for row, reply in replies.items()
        ],
        update_conflicts=True,
        unique_fields=["run", "row"],
        update_fields=["text", "cut_off_at"],
    )
