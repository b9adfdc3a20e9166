from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpResponse
from django.shortcuts import render

from annotator.batches.access import get_batch, list_visible_batches
from annotator.batches.models import Batch
from mathvet.accounts.models import User
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from review.reports.agreement.axes import build_kappa_axis, build_proportion_axis
from review.reports.agreement.six_views import DEFAULT_VIEW, VIEWS
from review.reports.trends.comparison import SliceStatistics, compute_batch_statistics, list_split_columns, split_batch

BATCHES_PER_PAGE = 20


def get_batch_page(user: User, page_number: Any) -> Page[Batch]:
    return Paginator(list_visible_batches(user).filter(size__gt=0).order_by("-id"), BATCHES_PER_PAGE).get_page(
        page_number
    )


@page_view(Role.REVIEWER)
def show_trends(request: Request) -> HttpResponse:
    view = VIEWS.get(request.GET.get("view", ""), DEFAULT_VIEW)
    context: dict[str, Any] = {"views": VIEWS.values(), "view": view}
    if name := request.GET.get("batch"):
        batch = get_batch(request.user, name)
        columns = list_split_columns(batch)
        column = request.GET.get("column") if request.GET.get("column") in columns else next(iter(columns), None)
        split = split_batch(batch, column, view) if column is not None else None
        context |= {"batch": batch, "columns": columns, "column": column, "split": split}
        return render(
            request, "review/reports/trends/split.html", context | _build_chart_context(split.slices if split else [])
        )
    batches = get_batch_page(request.user, request.GET.get("page"))
    slices = [compute_batch_statistics(batch, view) for batch in batches]
    simulated_names = {batch.name for batch in batches if batch.simulated}
    context |= {"batches": batches, "simulated": simulated_names}
    return render(request, "review/reports/trends/trends.html", context | _build_chart_context(slices))


def _build_chart_context(slices: list[SliceStatistics]) -> dict[str, Any]:
    return {
        "slices": slices,
        "kappa_axis": build_kappa_axis(data_slice.agreement.estimate for data_slice in slices),
        "defect_axis": build_proportion_axis(data_slice.defects.rate for data_slice in slices),
    }
