from django.http import FileResponse, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from annotator.batches.access import gets_hidden_checks
from annotator.items.access import get_item
from annotator.items.models import Item
from annotator.labelling.visibility import can_request_labels
from mathvet.errors import NotFoundError
from mathvet.jobs.actions import list_jobs, wait_for_job
from mathvet.jobs.models import Job
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from sandbox.verifiers.probing.probes import Probe
from sandbox.verifiers.repair import parse_expected_answer
from sandbox.verifiers.tasks.actions import execute_verifier, get_item_task, get_task, start_run
from sandbox.verifiers.tasks.listing import build_download_response, list_files
from sandbox.verifiers.tasks.models import Task

JOB_WAIT_SECONDS = 1.5


@page_view(Role.ANNOTATOR)
def show_task(request: Request, item_id: int) -> HttpResponse:
    task = get_task(request.user, item_id)
    files, item = task.current.files, task.item.versions.exclude(fate=Item.Fate.FIXED).get()
    context = {
        "batch": task.batch,
        "task": task,
        "item": item,
        "can_fix": not item.fate and can_request_labels(request.user, item),
        "row_hidden": gets_hidden_checks(request.user, task.batch),
        "instruction": files.get("instruction.md", b"").decode(errors="replace"),
        "expected": parse_expected_answer(files),
        "has_solution": "solution/solve.sh" in files,
        "files": list_files(files),
    }
    return render(request, "sandbox/verifiers/tasks/task.html", context)


@page_view(Role.ANNOTATOR)
def show_item_panel(request: Request, item_id: int) -> HttpResponse:
    task = get_item_task(get_item(request.user, item_id))
    return render(request, "sandbox/verifiers/tasks/panel.html", {"task": task}) if task else HttpResponse()


@page_view(Role.ANNOTATOR)
def download_bundle(request: Request, item_id: int) -> FileResponse:
    return build_download_response(get_task(request.user, item_id))


@page_view(Role.ANNOTATOR, "POST")
def run_verifier(request: Request, item_id: int) -> HttpResponse:
    task = get_task(request.user, item_id)
    # A browser sends every line break as CR LF.
    answer = None if "solution" in request.POST else request.POST.get("answer", "").replace("\r\n", "\n")
    return _render_run(request, task, wait_for_job(start_run(task, request.user, answer), JOB_WAIT_SECONDS))


@page_view(Role.ANNOTATOR)
def show_run_result(request: Request, item_id: int, job_id: int) -> HttpResponse:
    task = get_task(request.user, item_id)
    job = list_jobs(execute_verifier, task.batch).filter(pk=job_id, created_by=request.user).first()
    if job is None:
        raise NotFoundError(_("There is no such job."))
    return _render_run(request, task, job)


def _render_run(request: Request, task: Task, job: Job) -> HttpResponse:
    probes = [Probe(**job.result["probe"])] if job.result else []
    return render(request, "sandbox/verifiers/tasks/run.html", {"task": task, "job": job, "probes": probes})
