"""The list of the site's jobs. It is outside mathvet.jobs, which cannot import Batch."""

from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import render

from annotator.batches.models import Batch
from mathvet.jobs.actions import list_visible_jobs
from mathvet.roles import Role
from mathvet.web.access import Request, page_view


@page_view(Role.ADMIN)
def show_job_list(request: Request) -> HttpResponse:
    jobs = list_visible_jobs(request.user).select_related("created_by").defer("arguments", "result").order_by("-id")
    batch_name = Subquery(Batch.objects.filter(pk=OuterRef("batch_id")).values("name"))
    return render(request, "review/reports/jobs/list.html", {"jobs": jobs.annotate(batch_name=batch_name)[:100]})
