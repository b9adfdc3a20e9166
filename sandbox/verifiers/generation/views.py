from django.http import HttpResponse
from django.shortcuts import render

from annotator.batches.access import get_batch
from mathvet.jobs.actions import list_jobs
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from sandbox.verifiers.generation.actions import generate_tasks, get_eligible_items, start_task_generation


@page_view(Role.REVIEWER, "GET POST")
def show_generation_panel(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    if request.method == "POST":
        start_task_generation(batch, request.user, equivalent="equivalent" in request.POST)
    job, eligible_count = list_jobs(generate_tasks, batch).first(), get_eligible_items(batch).count()
    if not job and not eligible_count:
        return HttpResponse()
    can_manage_job = job and (request.user.is_admin or job.created_by_id == request.user.pk)
    context = {"batch": batch, "job": job, "own_job": can_manage_job, "eligible_count": eligible_count}
    return render(request, "sandbox/verifiers/generation/panel.html", context)
