"""Audits bundles. Results are cached by bundle digest, so identical bundles are run once."""

import os
import time
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import datetime
from itertools import batched

from django.db import transaction
from django.utils import translation

from annotator.items.lifecycle import lock_item_ids
from mathvet.db.request_priority import yield_to_requests
from sandbox.bundles import Files, unpack_bundle
from sandbox.runners import iter_task_runners, list_task_runner_names
from sandbox.verifiers.probing.analysis import audit_task
from sandbox.verifiers.probing.inference import ProbeCache
from sandbox.verifiers.tasks.actions import save_task_audits
from sandbox.verifiers.tasks.models import AUDIT, Audit, Bundle, Task

SAVE_INTERVAL_SECONDS = 1
_LOOKUP_SIZE = 200


def get_cpu_count() -> int:
    return os.process_cpu_count() or 1


def audit_bundle(bundle: Bundle) -> Audit:
    """Audit `bundle` with concurrent probes, for an interactive request. Call it in a job, outside any transaction."""
    if cached_audits := _list_cached_audits([bundle.digest], list_task_runner_names(), since=None):
        _save_audits([], cached_audits)
        return cached_audits[0]
    audit = _audit_on_supporting_runner(bundle.digest, bundle.files, concurrent=True)
    _save_audits([audit], [])
    return audit


def stream_audits(
    digests: Iterable[str], since: datetime | None = None, lookup_size: int = _LOOKUP_SIZE
) -> Generator[list[Audit]]:
    """Audit `digests`, yielding the newly saved audits (possibly none) about every SAVE_INTERVAL_SECONDS.

    Results older than `since` are not reused. A slow task blocks only its own thread.
    """
    runner_names, language = list_task_runner_names(), translation.get_language()
    caches = {name: ProbeCache() for name in runner_names}
    digest_iterator, pending_digests = batched(digests, lookup_size, strict=False), list[str]()
    running_futures: set[Future[Audit]] = set()
    new_audits, reused_audits = list[Audit](), list[Audit]()
    pool, saved_at, is_exhausted = ThreadPoolExecutor(get_cpu_count(), "audit"), time.monotonic(), False

    def run_audit(digest: str, data: bytes) -> Audit:
        yield_to_requests()
        with translation.override(language):
            return _audit_on_supporting_runner(digest, unpack_bundle(data), caches=caches)

    try:
        while running_futures or pending_digests or not is_exhausted:
            if not pending_digests and not is_exhausted:
                digest_chunk = dict.fromkeys(next(digest_iterator, ()))
                is_exhausted = not digest_chunk
                cached_audits = _list_cached_audits(list(digest_chunk), runner_names, since)
                reused_audits += cached_audits
                cached_digests = {audit.bundle_id for audit in cached_audits}
                pending_digests = [digest for digest in digest_chunk if digest not in cached_digests]
            if pending_digests and len(running_futures) < 2 * get_cpu_count():
                next_digests, pending_digests = (
                    pending_digests[: 2 * get_cpu_count()],
                    pending_digests[2 * get_cpu_count() :],
                )
                for digest, data in Bundle.objects.filter(pk__in=next_digests).values_list("digest", "data"):
                    running_futures.add(pool.submit(run_audit, digest, bytes(data)))
            elif pending_digests or is_exhausted:
                completed, running_futures = wait(
                    running_futures, timeout=SAVE_INTERVAL_SECONDS, return_when=FIRST_COMPLETED
                )
                new_audits += [future.result() for future in completed]
            if time.monotonic() - saved_at >= SAVE_INTERVAL_SECONDS or len(reused_audits) >= _LOOKUP_SIZE:
                yield _save_audits(new_audits, reused_audits)
                new_audits, reused_audits, saved_at = [], [], time.monotonic()
        yield _save_audits(new_audits, reused_audits)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _audit_on_supporting_runner(
    digest: str, files: Files, *, concurrent: bool = False, caches: dict[str, ProbeCache] | None = None
) -> Audit:
    """Return the audit of the first runner that supports `files`, or else an unsupported one with every reason."""
    audits = []
    for runner in iter_task_runners():
        result = audit_task(runner, files, concurrent=concurrent, cache=caches[runner.name] if caches else None)
        audits.append(Audit.from_result(digest, runner.name, result))
        if not result.unsupported:
            return audits[-1]
    audits[0].unsupported = " ".join(dict.fromkeys(audit.unsupported for audit in audits))
    return audits[0]


def _list_cached_audits(digests: list[str], runner_names: tuple[str, ...], since: datetime | None) -> list[Audit]:
    """Return the up-to-date audits of `digests`. Unsupported results are excluded: they are cheap to recompute, and a
    missing package may have been installed.
    """
    audits = Audit.objects.filter(
        bundle__in=digests, runner__in=runner_names, unsupported="", version__gte=AUDIT.version
    ).defer("runs")
    return list(audits.filter(at__gte=since) if since else audits)


def _save_audits(new_audits: list[Audit], reused_audits: list[Audit]) -> list[Audit]:
    """Save `new_audits`, and copy each new or reused result to the tasks whose current bundle it describes."""
    new_audits = sorted({audit.bundle_id: audit for audit in new_audits}.values(), key=lambda audit: audit.bundle_id)
    if not new_audits and not reused_audits:
        return []
    with transaction.atomic():
        Audit.objects.bulk_create(
            new_audits,
            update_conflicts=True,
            unique_fields=["bundle", "runner"],
            update_fields=["at", "version", "finding_codes", "unsupported", "untested", "inferred", "runs"],
        )
        audits = {audit.bundle_id: audit for audit in [*reused_audits, *new_audits]}
        # Lock the tasks, so that a concurrently accepted fix does not get the findings of the version that it replaced.
        # Their items come first in the lock order, and storing the flags locks them.
        task_ids = list(Task.objects.filter(current__in=audits).values_list("pk", flat=True))
        lock_item_ids(task_ids)
        tasks = Task.objects.select_for_update().filter(pk__in=task_ids, current__in=audits).order_by("pk")
        save_task_audits([(task, audits[task.current_id]) for task in tasks.only("current")])
    return list(audits.values())
