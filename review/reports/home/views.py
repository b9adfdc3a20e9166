"""The home page: the user's pending work in each batch."""

from django.http import HttpResponse
from django.shortcuts import render

from annotator.batches.access import get_batch, list_visible_batches
from annotator.batches.models import Batch, Member
from annotator.labelling.gold_shortage import list_unchecked_annotators
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from review.reports.home.pending_work import count_pending_work


@page_view(Role.ANNOTATOR)
def show_home_page(request: Request) -> HttpResponse:
    batches = list(list_visible_batches(request.user).order_by("-id"))
    blocked_members = Member.objects.filter(batch__state=Batch.State.ACTIVE, user__is_active=True, set_aside=False)
    blocked_members = blocked_members.filter(paused=True) | blocked_members.filter(
        qualification=Member.Qualification.FAILED
    )
    context = {
        "batches": [batch for batch in batches if batch.state != Batch.State.ARCHIVED],
        "archived": [batch for batch in batches if batch.state == Batch.State.ARCHIVED],
        "gold_shortages": [
            (batch, users) for batch in batches if request.user.is_admin and (users := list_unchecked_annotators(batch))
        ],
        "stopped": blocked_members.select_related("batch", "user") if request.user.is_admin else [],
    }
    return render(request, "review/reports/home/home.html", context)


@page_view(Role.ANNOTATOR)
def show_pending_work(request: Request, name: str) -> HttpResponse:
    """Render one batch's pending work. It is lazy-loaded, so the home page's cost is independent of the batch count."""
    batch = get_batch(request.user, name)
    return render(
        request, "review/reports/home/work.html", {"batch": batch, "waiting": count_pending_work(request.user, batch)}
    )
