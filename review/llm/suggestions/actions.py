"""Fixes that a model generates. They go through the same checks and review as users' fixes."""

import random
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items import lifecycle
from annotator.items.models import Item
from annotator.taxonomy import SIDE_COLUMNS, Labels
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, UserError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.actions import start_job
from mathvet.jobs.models import Job, Queue
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import Progress
from review.fixes.access import authorize_fixing
from review.fixes.checks import start_checks
from review.fixes.context import get_wrong_step, list_item_notes
from review.fixes.drafts import check_addresses_verdict, create_model_draft, propose_fix
from review.fixes.edits import Edit
from review.fixes.models import UNEDITED_DRAFT, Fix, ItemText
from review.fixes.queue import get_faulty_items
from review.llm.providers.actions import get_provider
from review.llm.providers.client import Completion
from review.llm.providers.dispatch import RequestStats, request_completions
from review.llm.suggestions.prompts import build_fix_prompt, parse_fix_reply


class SuggestionRequest(NamedTuple):
    item: Item
    told: bool | None


@transaction.atomic
def request_suggestion(item: Item, *, by: User, endpoint: str = "") -> Job:
    authorize_fixing(by, item)
    check_not_archived(item.batch)
    lifecycle.check_current(item)
    if not item.labels.error:
        raise ConflictError(_("A model is asked only about an item whose verdict names an error."))
    provider_name = get_provider(endpoint).name
    record_event(by, Topic.MODEL, gettext_noop("Asked a model for a fix"), item=item, endpoint=provider_name)
    return start_job(suggest_fix, by=by, batch=item.batch, item_id=item.pk, provider_name=provider_name)


@transaction.atomic
def start_bulk_suggestions(
    batch: Batch, *, by: User, endpoint: str = "", error_type: str = "", limit: int | None = None, trial: bool = False
) -> Job:
    check_not_archived(Batch.objects.select_for_update(no_key=True).get(pk=batch.pk))
    get_faulty_items(batch, error_type)  # validate `error_type` now instead of in the job
    provider_name = get_provider(endpoint).name
    arguments: dict[str, Any] = {"error_type": error_type, "limit": limit, "trial": trial}
    record_event(
        by,
        Topic.MODEL,
        gettext_noop("Asked a model for fixes in bulk"),
        batch=batch,
        endpoint=provider_name,
        **arguments,
    )
    arguments |= {"provider_name": provider_name, "initial_count": batch.suggestions.count()}
    return start_job(suggest_fixes, by=by, batch=batch, **arguments)


@register_job(
    "suggest_fix",
    gettext_noop("Asking a model for a fix"),
    Queue.MODELS,
    subject="suggestion:{item_id}",
    conflict_message=gettext_noop("A model is already writing a fix for this item."),
)
def suggest_fix(progress: Progress, item_id: int, provider_name: str) -> dict[str, Any]:
    provider, completions = get_provider(provider_name), list[tuple[SuggestionRequest, Completion]]()
    stats = RequestStats(progress)
    request_completions(progress, provider, _iter_prompts([(item_id, None)]), 1, completions.extend, stats)
    if not completions:
        raise ConflictError(_("A model is asked only about an item whose verdict names an error."))
    with transaction.atomic():
        progress.check_ownership()
        fix = _create_draft(completions[0][0].item, provider.model, completions[0][1])
        start_checks(fix, progress.job.created_by)
    return stats.result | {"fix": fix.pk}


@register_job(
    "suggest_fixes",
    gettext_noop("Asking a model for fixes"),
    Queue.MODELS,
    subject="suggestions:{batch_id}",
    conflict_message=gettext_noop("A model is already writing fixes for this batch."),
)
def suggest_fixes(
    progress: Progress, provider_name: str, error_type: str, limit: int | None, trial: bool, initial_count: int
) -> dict[str, Any]:
    """Propose a fix for each faulty item that has no active fix and no suggestion from this model.

    `initial_count` is the batch's suggestion count before this job, so that `limit` holds across a restart.
    """
    batch, provider = Batch.objects.get(pk=progress.job.batch_id or 0), get_provider(provider_name)
    active_item_ids = batch.fixes.filter(state__in=Fix.ACTIVE_STATES).exclude(UNEDITED_DRAFT).values("item")
    suggested_item_ids = batch.suggestions.filter(model_name=provider.model).values("item")
    pending_items = (
        get_faulty_items(batch, error_type)
        .exclude(pk__in=active_item_ids)
        .exclude(pk__in=suggested_item_ids)
        .order_by("?")
    )
    remaining_limit = None if limit is None else max(0, limit - (batch.suggestions.count() - initial_count))
    candidates = list(pending_items.values_list("pk", *SIDE_COLUMNS)[:remaining_limit])
    arm_by_item = _assign_trial_arms(candidates) if trial else {}
    stats = RequestStats(progress, proposed=0, unusable=0)

    def store_completions(completions: list[tuple[SuggestionRequest, Completion]]) -> None:
        for request, completion in completions:
            if not completion.failure:
                reason = _propose_suggestion(request, provider.model, completion)
                stats.result["unusable" if reason else "proposed"] += 1
                if reason:
                    stats.add_failure_reason(reason)

    prompts = _iter_prompts([(pk, arm_by_item.get(pk)) for pk, *_labels in candidates])
    request_completions(progress, provider, prompts, len(candidates), store_completions, stats)
    return stats.result


def _assign_trial_arms(candidates: list[tuple[Any, ...]]) -> dict[int, bool]:
    """Return, by item id, whether its prompt includes the error type: true for a random half of each type."""
    ids_by_error_type, arm_by_item = defaultdict(list), dict[int, bool]()
    for pk, *codes in candidates:
        ids_by_error_type[Labels.from_codes(codes).error].append(pk)
    for item_ids in ids_by_error_type.values():
        random.shuffle(item_ids)
        arm_by_item |= {pk: bool(index % 2) for index, pk in enumerate(item_ids, random.randrange(2))}
    return arm_by_item


def _iter_prompts(candidates: list[tuple[int, bool | None]]) -> Iterator[tuple[SuggestionRequest, str]]:
    for pk, include_error_type in candidates:
        item = Item.objects.select_related("batch", "content").filter(pk=pk, fate="").first()
        if item and (faults := item.labels.faults):
            texts = ItemText.from_content(item.content)._asdict()
            prompt = build_fix_prompt(
                texts,
                faults,
                list_item_notes(item),
                get_wrong_step(item),
                include_types=include_error_type is not False,
            )
            yield SuggestionRequest(item, include_error_type), prompt


def _create_draft(item: Item, model_name: str, completion: Completion) -> Fix:
    sides = [fault.side for fault in item.labels.faults]
    changes: dict[str, Any] = parse_fix_reply(completion.text, sides, bool(item.content.reference_answer))
    if not changes or completion.truncated:  # a truncated reply may hold only a draft from the model's reasoning
        truncation_message = _("The model's reply was cut off. Raise the endpoint's limit on tokens.")
        raise UserError(truncation_message if completion.truncated else _("The model's reply holds no corrected text."))
    fix = create_model_draft(item, model_name, Edit(**changes))
    if fix.is_empty:
        raise UserError(_("The model gave the text back unchanged."))
    check_addresses_verdict(fix)
    return fix


@transaction.atomic
def _propose_suggestion(request: SuggestionRequest, model_name: str, completion: Completion) -> str:
    """Propose the fix in `completion`. Return why it is unusable, or "" if it was proposed."""
    item, reason = request.item, ""
    try:
        with transaction.atomic():
            fix = propose_fix(_create_draft(item, model_name, completion), None)
    except ConflictError as error:
        return str(error)  # the item was fixed or dropped concurrently, which must not count against the model
    except UserError as error:
        if completion.truncated:
            return str(error)  # retry in the next job, when the token limit may be higher
        fix, reason = None, str(error)
    error_type = fault.name if (fault := item.labels.error) else ""
    item.suggestions.create(batch=item.batch, model_name=model_name, error_type=error_type, told=request.told, fix=fix)
    return reason
