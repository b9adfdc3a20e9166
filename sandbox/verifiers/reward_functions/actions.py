"""Starts the audit of a reward function, and tries a draft's reference against it."""

import hashlib
import json
import math
from importlib.util import decode_source
from typing import IO

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.batches.access import check_not_archived
from annotator.batches.models import Batch
from annotator.items.models import Item
from annotator.items.references import get_items_with_reference
from mathvet.accounts.models import User
from mathvet.errors import TooLargeError, UserError
from mathvet.history.models import Topic, record_event
from mathvet.jobs.actions import create_job, start_job
from mathvet.jobs.models import Job
from sandbox.runners import get_runner
from sandbox.verifiers.reward_functions.jobs import Upload, audit_reward_function
from sandbox.verifiers.reward_functions.models import RewardFunction, RewardResult
from sandbox.verifiers.reward_functions.report import get_reward_function
from sandbox.verifiers.reward_functions.rows import build_row
from sandbox.verifiers.reward_functions.scoring import PLACEHOLDER, score_rows

MAX_SOURCE_BYTES = 1024 * 1024
MAX_TEMPLATE_LENGTH = 2000


@transaction.atomic
def start_reward_audit(
    batch: Batch,
    user: User | None,
    file: IO[bytes] | None = None,
    *,
    template: str = "",
    function_name: str = "",
    full_reward: float | None = None,
    again: bool = False,
) -> Job:
    """Create a job that audits the rows of `batch` against the function in `file`, or else against the stored one.
    If `user` is None, the caller runs it.
    """
    check_not_archived(batch)
    if not get_items_with_reference(batch).exists():
        raise UserError(_("The batch “%(name)s” has no reference answers.") % {"name": batch.name})
    if template and (PLACEHOLDER not in template or len(template) > MAX_TEMPLATE_LENGTH):
        message = _("The template must contain {answer}, and have at most %(limit)d characters.")
        raise UserError(message % {"limit": MAX_TEMPLATE_LENGTH})
    if full_reward is not None and not math.isfinite(full_reward):
        raise UserError(_("The full reward must be a finite number."))
    upload = None
    if file is not None:
        filename = "".join(filter(str.isprintable, str(file.name).rpartition("/")[2]))
        upload = Upload(filename, _read_source(file), function_name, template, full_reward)
    elif (function := get_reward_function(batch)) is None:
        raise UserError(_("This batch has no reward function yet. Choose a file."))
    elif template or function_name or full_reward is not None:
        function_name, template = function_name or function.function_name, template or function.template
        upload = Upload(function.filename, function.source, function_name, template, full_reward)
    record_event(user, Topic.SANDBOX, gettext_noop("Started auditing a reward function"), batch=batch)
    return (start_job if user else create_job)(
        audit_reward_function, by=user, batch=batch, batch_id=batch.pk, upload=upload and upload._asdict(), again=again
    )


def _read_source(file: IO[bytes]) -> str:
    if len(data := file.read(MAX_SOURCE_BYTES + 1)) > MAX_SOURCE_BYTES:
        raise TooLargeError(_("A reward file can have up to 1 MiB."))
    try:
        source = decode_source(data)
    except SyntaxError, UnicodeError, LookupError:
        source = None
    if source is None or "\0" in source:
        raise UserError(_("The reward file is not Python source text."))
    return source


def get_draft_result(function: RewardFunction, item: Item, question: str, reference: str) -> RewardResult | None:
    return function.results.filter(item=item, draft_digest=_compute_draft_digest(question, reference)).first()


def check_draft(function: RewardFunction, item: Item, question: str, reference: str) -> None:
    """Store the result of `function` for a draft of `item`. Call it in a job, outside a transaction."""
    if get_draft_result(function, item, question, reference):
        return
    original = item.versions.get(version=0).content
    row = build_row(question, reference, original.source, original.reference_answer)
    [calls] = score_rows(get_runner(), function.code, [row])
    result = RewardResult.from_calls(function, item.pk, calls)
    result.draft_digest = _compute_draft_digest(question, reference)
    with transaction.atomic():
        if RewardFunction.objects.select_for_update(no_key=True).filter(pk=function.pk).values_list("pk"):
            RewardResult.objects.bulk_create([result], ignore_conflicts=True)


def _compute_draft_digest(question: str, reference: str) -> str:
    return hashlib.sha256(json.dumps([question, reference]).encode()).hexdigest()
