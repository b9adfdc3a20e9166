"""Storing tasks, changing which bundle is current, and running one attempt."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import timedelta
from itertools import batched
from typing import Any

from django.db import transaction
from django.db.models import Exists, ManyToOneRel, OuterRef
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.items.access import get_item
from annotator.items.models import Item
from annotator.labelling.flagging import NewFlag, replace_flags
from mathvet.accounts.models import User
from mathvet.db.deletion import delete_cascade
from mathvet.errors import ConflictError, NotFoundError, TooLargeError
from mathvet.jobs.actions import list_jobs, start_job
from mathvet.jobs.models import Job, Queue
from mathvet.jobs.registry import register_job
from mathvet.jobs.runner import Progress
from sandbox.bundles import Files, pack_bundle, repack_bundle
from sandbox.runners import OWN_SOLUTION, UnsupportedTaskError, iter_task_runners
from sandbox.verifiers.probing.probes import ProbeKind, build_answer_attempt, run_probe
from sandbox.verifiers.tasks.models import AUDIT, Audit, Bundle, Task

MAX_ANSWER_LENGTH = 100_000
MAX_ACTIVE_RUNS = 10


def get_item_task(item: Item) -> Task | None:
    """Return the task of `item`, which may be any version of its row, or None."""
    return Task.objects.select_related("audit").filter(batch_id=item.batch_id, row=item.row).first()


def get_task(user: User, item_id: int) -> Task:
    item = get_item(user, item_id)
    if task := get_item_task(item):
        task.batch = item.batch
        return task
    raise NotFoundError(_("This item has no task."))


def store_bundle(files: Files, base: Bundle | None = None) -> Bundle:
    return store_bundles([repack_bundle(bytes(base.data), files) if base else pack_bundle(files)])[0]


def store_bundles(archives: Iterable[bytes]) -> list[Bundle]:
    bundles = [Bundle.from_bytes(data) for data in archives]
    # Insert in digest order, so that two transactions that store the same bundles cannot deadlock.
    unique_bundles = sorted(set(bundles), key=lambda bundle: bundle.digest)
    Bundle.objects.bulk_create(
        unique_bundles, update_conflicts=True, unique_fields=["digest"], update_fields=["stored_at"]
    )
    return bundles


def delete_unused_bundles(retention: timedelta = timedelta(0)) -> None:
    """Delete unreferenced bundles older than `retention`. Bundles are shared by content, so deletion cannot cascade
    from a batch or a draft.
    """
    unused = Bundle.objects.filter(stored_at__lte=timezone.now() - retention)
    for relation in Bundle._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel) and relation.related_model is not Audit:
            references = relation.field.model._base_manager.filter(**{relation.field.name: OuterRef("pk")})
            unused = unused.exclude(Exists(references))
    digests = list(unused.values_list("pk", flat=True))
    for chunk in batched(digests, 500, strict=False):
        with transaction.atomic():
            delete_cascade(unused.filter(pk__in=chunk))


def add_tasks(entries: Sequence[tuple[Item, str, bytes]]) -> list[Task]:
    """Create a task for each (item, path, bundle) in `entries`."""
    bundles = store_bundles(data for _item, _path, data in entries)
    return Task.objects.bulk_create(
        Task(item_id=item.pk, batch_id=item.batch_id, row=item.row, path=path, original=bundle, current=bundle)
        for (item, path, _data), bundle in zip(entries, bundles, strict=True)
    )


def set_current_bundle(task: Task, bundle: Bundle) -> None:
    """Make `bundle` the current version of `task`, with its latest audit. The caller records the history event."""
    set_current_bundles([(task, bundle.digest)])
    task.current = bundle


@transaction.atomic
def set_current_bundles(changes: Sequence[tuple[Task, str]]) -> None:
    """Apply `set_current_bundle` in bulk to the (task, digest) pairs in `changes`."""
    latest = get_latest_audits([digest for _task, digest in changes])
    for task, digest in changes:
        task.current_id, task.claimed_for = digest, 0
    save_task_audits([(task, latest.get(digest)) for task, digest in changes], "current", "claimed_for")


def save_task_audits(task_audits: Sequence[tuple[Task, Audit | None]], *other_columns: str) -> None:
    """Make each audit its task's current one, and save `other_columns` too. Call it in a transaction."""
    flags_by_item = {}
    for task, audit in task_audits:
        task.audit, task.audit_version = audit, audit.version if audit else None
        task.state = audit.state if audit else Task.State.UNAUDITED
        task.inferred = bool(audit and audit.inferred)
        flags_by_item[task.pk] = [NewFlag(finding, producer_version=task.audit_version) for finding in task.findings]
    replace_flags(AUDIT, flags_by_item)
    columns = ["audit", "audit_version", "state", "inferred", *other_columns]
    Task.objects.bulk_update([task for task, _audit in task_audits], columns, batch_size=100)


def get_latest_audits(digests: Sequence[str]) -> dict[str, Audit]:
    """Return the latest audit of each digest, preferring a higher version, and then a completed audit."""
    audits = Audit.objects.filter(bundle__in=digests).defer("runs")
    ranked_audits = sorted(audits, key=lambda audit: (audit.version, not audit.unsupported, audit.at))
    return {audit.bundle_id: audit for audit in ranked_audits}


def start_run(task: Task, user: User, answer: str | None) -> Job:
    """Start a job that runs the verifier on `answer`, or on the task's own solution if `answer` is None."""
    if answer is not None and len(answer) > MAX_ANSWER_LENGTH:
        raise TooLargeError(_("An answer can have up to %(limit)d characters.") % {"limit": MAX_ANSWER_LENGTH})
    if list_jobs(execute_verifier, task.batch).filter(created_by=user, state__in=Job.ACTIVE).count() >= MAX_ACTIVE_RUNS:
        raise ConflictError(_("You have %(limit)d runs waiting. Let one end first.") % {"limit": MAX_ACTIVE_RUNS})
    return start_job(execute_verifier, by=user, batch=task.batch, digest=task.current_id, answer=answer)


@register_job("run_verifier", gettext_noop("Running the verifier"), Queue.PROBES, subject=None)
def execute_verifier(progress: Progress, digest: str, answer: str | None) -> dict[str, Any]:
    files = Bundle.objects.get(pk=digest).files
    kind, attempt = (
        (ProbeKind.SOLUTION, OWN_SOLUTION) if answer is None else (ProbeKind.TYPED, build_answer_attempt(files, answer))
    )
    reasons = []
    for runner in iter_task_runners():
        try:
            return {"runner": runner.name, "probe": asdict(run_probe(runner, files, kind, attempt))}
        except UnsupportedTaskError as error:
            reasons.append(str(error))
    raise UnsupportedTaskError(" ".join(dict.fromkeys(reasons)))
