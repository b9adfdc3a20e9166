from typing import Any, NamedTuple

from django.http import HttpResponse
from django.shortcuts import redirect, render

from annotator.batches.access import get_batch
from annotator.batches.models import Batch
from annotator.items.counts import BatchCounts, count_batch
from annotator.items.models import Item
from annotator.taxonomy import SIDES
from annotator.team.actions import is_recount_interrupted, is_recounting
from mathvet.jobs.models import Job, Queue
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from review.reports.agreement.axes import build_kappa_axis, build_proportion_axis
from review.reports.agreement.sampling import estimate_batch_defect_rate
from review.reports.agreement.six_views import VIEWS, compute_batch_agreement
from review.reports.overview.label_statistics import compute_side_statistics
from review.reports.overview.next_steps import list_next_steps
from review.reports.overview.overturn_rates import compute_overturn_rates

_PROGRESS_STATUSES = (Item.Status.SETTLED, Item.Status.REVIEW, Item.Status.UNRESOLVED, Item.Status.OPEN)


class BatchJobs(NamedTuple):
    active: list[Job]
    version: str  # changes whenever a job starts or ends


@page_view(Role.ANNOTATOR)
def show_overview(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    if not request.user.is_reviewer:
        return redirect("label", batch.name)
    # Read before the counts, so that a job that ends in between still causes a refresh.
    jobs = _read_jobs(batch)
    batch_counts = count_batch(batch)
    views = compute_batch_agreement(batch_counts)
    defects = estimate_batch_defect_rate(batch_counts)
    sides = [
        statistics
        for side in SIDES.values()
        if (statistics := compute_side_statistics(batch_counts, side, views[side.name].per_label))
    ]
    judged_sides = {statistics.side for statistics in sides}
    has_agreement = any(statistics.has_pairs for statistics in sides)
    context = {
        "batch": batch,
        "census": batch_counts,
        "stages": _build_progress_segments(batch_counts),
        "kappas": [(entry.side, views[entry.side.name]) for entry in sides if has_agreement and entry.vote_count],
        "next_steps": list_next_steps(request.user, batch_counts),
        "jobs": jobs,
        "recounting": is_recounting(batch),
        "recount_stopped": is_recount_interrupted(batch),
        "paused": batch.members.filter(paused=True, set_aside=False).values_list("user__username", flat=True),
        "defects": defects,
        "defect_axis": build_proportion_axis([defects.rate]),
        "second_looks": compute_overturn_rates(batch_counts),
        "sides": sides,
        "views": [(VIEWS[view], statistics) for view, statistics in views.items() if VIEWS[view].side in judged_sides],
        "kappa_axis": build_kappa_axis(statistics.estimate for statistics in views.values()),
    }
    return render(request, "review/reports/overview/overview.html", context)


@page_view(Role.REVIEWER)
def poll_jobs(request: Request, name: str) -> HttpResponse:
    """Reload the page if the query's `size` is stale, or send `job-ended` if its `version` is."""
    batch = get_batch(request.user, name)
    if request.GET.get("version") == _read_jobs(batch).version and request.GET.get("size") == str(batch.size):
        return HttpResponse(status=204)
    batch.refresh_from_db(fields=["size"])  # a job may have ended after `batch` was read
    is_resized = request.GET.get("size") != str(batch.size)
    return HttpResponse(status=204, headers={"HX-Refresh": "true"} if is_resized else {"HX-Trigger": "job-ended"})


def _read_jobs(batch: Batch) -> BatchJobs:
    jobs = Job.objects.filter(batch_id=batch.pk).exclude(queue=Queue.PROBES)
    job_count, active_jobs = jobs.count(), list(jobs.filter(state__in=Job.ACTIVE).only("title").order_by("pk"))
    return BatchJobs(active_jobs, "-".join(map(str, [job_count, *(job.pk for job in active_jobs)])))


def _build_progress_segments(batch_counts: BatchCounts) -> list[dict[str, Any]]:
    """Return the segments of the progress bar, from left to right."""
    counts = {status: batch_counts.count_by_status(status) for status in _PROGRESS_STATUSES}
    total, start, segments = sum(counts.values()) or 1, 0.0, []
    for status, item_count in counts.items():
        segments.append({"status": status, "items": item_count, "start": start, "share": item_count / total})
        start += item_count / total
    return segments
