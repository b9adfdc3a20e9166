from django.http import HttpResponse
from django.shortcuts import render

from mathvet.jobs.actions import cancel_jobs, get_job, list_visible_jobs
from mathvet.roles import Role
from mathvet.web.access import Request, page_view


@page_view(Role.ANNOTATOR)
def show_job_progress(request: Request, job_id: int) -> HttpResponse:
    job = get_job(request.user, job_id)
    response = render(request, "mathvet/jobs/progress.html", {"job": job})
    if not job.is_active:
        response["HX-Trigger"] = "job-ended"
    return response


@page_view(Role.ANNOTATOR, "POST")
def cancel_job(request: Request, job_id: int) -> HttpResponse:
    cancel_jobs(list_visible_jobs(request.user).filter(pk=job_id))
    response = render(request, "mathvet/jobs/progress.html", {"job": get_job(request.user, job_id)})
    response["HX-Trigger"] = "job-ended"
    return response
