"""Pages for the leaderboard, one run's confusion matrix, and the models' replies on an item."""

from typing import Any

from django.contrib import messages
from django.core import signing
from django.core.files.storage import default_storage
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _

from annotator.batches.access import check_not_archived, get_batch
from annotator.batches.models import Batch
from annotator.importing.files import provide_local_path
from annotator.importing.forms import ReadOptionsForm
from annotator.items.access import get_item
from annotator.items.models import Item
from annotator.labelling.visibility import (
    Access,
    reveal_labels,
)
from annotator.taxonomy import ERROR, OTHER, PRIMARY_SIDE, list_batch_sides, list_item_sides
from mathvet.errors import UserError
from mathvet.jobs.actions import list_jobs, wait_for_job
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from review.adjudication.bulk.plans import plan_send_to_review
from review.adjudication.bulk.views import render_preview
from review.items.browser.filters import ItemFilterForm
from review.llm.scoring import actions, previews
from review.llm.scoring.forms import CellQueryForm, DisputeForm, LeaderboardQueryForm, ReplacementForm, UploadForm
from review.llm.scoring.leaderboard import build_leaderboard
from review.llm.scoring.metrics import compute_score
from review.llm.scoring.models import Reply, Run
from review.llm.scoring.scoring_views import SCORING_VIEWS, list_outcomes
from review.llm.scoring.verdicts import VerdictIndex
from review.reports.agreement.axes import Axis
from review.reports.agreement.six_views import AgreementView
from review.reports.trends.comparison import list_split_columns

PAGE_SIZE = 25
JOB_WAIT_TIMEOUT_SECONDS = 2
SCORE_AXIS = Axis(0, 0.2, 5, in_percent=True)


def get_outcome_name(task: AgreementView, code: str | None) -> str:
    return {ERROR: _("Error"), OTHER: _("Other")}.get(code or "") or task.side.get_label_name(code)


def _build_leaderboard_url(batch: Batch, task: str) -> str:
    return f"{reverse('leaderboard', args=[batch.name])}?task={task}"


def _get_default_task(batch: Batch) -> str:
    latest_task = batch.model_runs.filter(listed=True).order_by("updated_at").values_list("task_name", flat=True).last()
    if latest_task:
        return latest_task
    first_item = batch.originals.filter(row=0).first()
    sides = list_item_sides(batch, first_item) if first_item else [PRIMARY_SIDE]
    return [name for name, task in SCORING_VIEWS.items() if task.side in sides and task.granularity == "detection"][-1]


@page_view(Role.REVIEWER)
def show_leaderboard(request: Request, name: str) -> HttpResponse:
    batch, query = get_batch(request.user, name), clean_form(LeaderboardQueryForm(request.GET))
    task, columns = SCORING_VIEWS[query["task"] or _get_default_task(batch)], list_split_columns(batch)
    column = query["column"] if query["column"] in columns else ""
    leaderboard = build_leaderboard(batch, task, column)
    runs = [entry.run for entry in leaderboard.models if entry.run]
    entries = [*leaderboard.models, *filter(None, [leaderboard.annotators])]
    disputes = leaderboard.verdicts.count_disputed_rows(runs) if len(runs) > 1 else {}
    context = {
        "batch": batch,
        "tasks": [view for view in SCORING_VIEWS.values() if view.side in list_batch_sides(batch)],
        "task": task,
        "columns": columns,
        "column": column,
        "covered": len(leaderboard.verdicts.rows),
        "standings": entries,
        "has_models": bool(runs),
        "has_annotators": bool(leaderboard.annotators),
        "split": [
            (value, [entry.group_scores[index] for entry in entries]) for index, value in enumerate(leaderboard.values)
        ],
        "disputes": [(min_models, row_count) for min_models, row_count in disputes.items() if min_models > 1],
        "axis": SCORE_AXIS,
        "form": UploadForm(initial={"task": task.name}),
        "job": list_jobs(actions.score_upload, batch).filter(created_by=request.user).defer("result").first(),
    }
    return render(request, "review/llm/scoring/leaderboard.html", context)


@page_view(Role.REVIEWER, "POST")
def upload_predictions(request: Request, name: str) -> HttpResponse:
    batch, fields = get_batch(request.user, name), clean_form(UploadForm(request.POST, request.FILES))
    check_not_archived(batch)
    fields["model"] = actions.validate_model_name(fields["model"])
    previews.get_replaced_run(batch, fields["task"], fields["model"], request.user)
    fields["storage_name"] = previews.store_upload(fields.pop("upload"))
    token = signing.dumps(fields, salt=_build_upload_salt(request, batch))
    return redirect(reverse("predictions-preview", args=[batch.name], query={"upload": token}))


def _build_upload_salt(request: Request, batch: Batch) -> str:
    return f"prediction-upload:{request.user.pk}:{batch.pk}"


@page_view(Role.REVIEWER, "GET POST")
def preview_predictions(request: Request, name: str) -> HttpResponse:
    """Show the upload that the signed parameter `upload` describes. POST scores it."""
    batch = get_batch(request.user, name)
    try:
        fields = signing.loads(request.GET.get("upload", ""), salt=_build_upload_salt(request, batch))
    except signing.BadSignature:
        return redirect("leaderboard", batch.name)
    storage_name, leaderboard_url = fields.pop("storage_name"), _build_leaderboard_url(batch, fields["task"])
    fields |= clean_form(read_options_form := ReadOptionsForm(request.GET))
    if request.method == "POST":
        fields |= clean_form(ReplacementForm(request.POST))
        wait_for_job(actions.start_scoring(batch, storage_name, by=request.user, **fields), JOB_WAIT_TIMEOUT_SECONDS)
        return redirect(leaderboard_url)
    context = {"batch": batch, "model": fields["model"], "leaderboard_url": leaderboard_url, "form": read_options_form}
    try:
        with provide_local_path(storage_name) as path:
            context["preview"] = preview = previews.preview_predictions(batch, path, by=request.user, **fields)
    except UserError as error:
        context |= {"problem": str(error), "is_file_missing": not default_storage.exists(storage_name)}
    else:
        task = SCORING_VIEWS[fields["task"]]
        context["predictions"] = [
            row | {"name": get_outcome_name(task, row["label"])} for row in preview["predictions"]
        ]
    return render(request, "review/llm/scoring/preview.html", context)


@page_view(Role.REVIEWER, "GET POST")
def send_disputed_to_review(request: Request, name: str) -> HttpResponse:
    """Preview sending the disputed verdicts that the query string describes. POST sends them."""
    batch, fields = get_batch(request.user, name), clean_form(DisputeForm(request.GET))
    task, min_models = SCORING_VIEWS[fields["task"]], fields["least"]
    leaderboard_url = _build_leaderboard_url(batch, task.name)
    if request.method == "POST":
        revision = request.POST.get("revision", "")
        moved_count = actions.send_disputed_to_review(batch, task, min_models, by=request.user, revision=revision)
        messages.success(request, _("Items sent to review: %d.") % moved_count)
        return redirect(leaderboard_url)
    plan = plan_send_to_review(actions.list_disputed_item_ids(batch, task, min_models))
    descriptions = [_(task.title), _("Disputed by models: at least %(count)d") % {"count": min_models}]
    # Being listed reveals that a verdict differs from the predictions, as a filter by verdict does.
    filters = clean_form(ItemFilterForm({"status": Item.Status.SETTLED}))
    return render_preview(request, batch, plan, "send_to_review", descriptions, leaderboard_url, filters)


@page_view(Role.REVIEWER)
def show_run(request: Request, name: str, run_id: int) -> HttpResponse:
    batch = get_batch(request.user, name)
    run, cell = actions.get_run(batch, run_id), clean_form(CellQueryForm(request.GET))
    task, verdicts = run.task, VerdictIndex(batch, run.task)
    score = compute_score(task, verdicts.compute_confusion_matrices(run, [verdicts.rows])[0])
    outcome_names = {code: get_outcome_name(task, code) for code in list_outcomes(task)}
    context = {
        "batch": batch,
        "run": run,
        "scored": score,
        "missing": len(verdicts.rows) - score.items,
        "names": outcome_names.values(),
        "matrix": [
            (
                verdict,
                outcome_names[verdict],
                [(predicted, score.confusion.get((verdict, predicted), 0)) for predicted in outcome_names],
            )
            for verdict in task.categories
        ],
    }
    if cell["verdict"] or cell["predicted"]:
        if not {cell["verdict"], cell["predicted"]} <= {*outcome_names, None}:
            raise UserError(_("Choose one of these: %(choices)s.") % {"choices": ", ".join(outcome_names)})
        context |= _build_cell_context(request, run, verdicts, **cell) | {
            "cell": [outcome_names.get(cell[key]) for key in ("verdict", "predicted")]
        }
    return render(request, "review/llm/scoring/run.html", context)


def _build_cell_context(
    request: Request, run: Run, verdicts: VerdictIndex, verdict: str | None, predicted: str | None, start: int | None
) -> dict[str, Any]:
    cell_rows = verdicts.get_cell_rows(run, verdict, predicted)
    rows = cell_rows[cell_rows >= (start or 0)][: PAGE_SIZE + 1].tolist()
    items = run.batch.item_set.filter(version=0, row__in=rows[:PAGE_SIZE]).select_related("content").order_by("row")
    revealed = reveal_labels(request.user, items)
    replies = {reply.row: reply for reply in run.replies.filter(row__in=rows[:PAGE_SIZE])}
    return {
        "lines": [(item, replies.get(item.row)) for item in items if item.pk in revealed],
        "start": start,
        "next_start": rows[PAGE_SIZE] if len(rows) > PAGE_SIZE else None,
    }


@page_view(Role.ADMIN, "POST")
def delete_run(request: Request, name: str, run_id: int) -> HttpResponse:
    run = actions.get_run(get_batch(request.user, name), run_id)
    actions.delete_run(run, by=request.user)
    return redirect(_build_leaderboard_url(run.batch, run.task_name))


@page_view(Role.REVIEWER)
def show_item_panel(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    if item.version or not reveal_labels(request.user, [item], Access.BROWSE):
        return HttpResponse()
    runs = [run for run in item.batch.model_runs.filter(listed=True).order_by("pk") if run.get_label(item.row)]
    replies = {reply.run_id: reply for reply in Reply.objects.filter(run__in=runs, row=item.row)}
    predictions = [(run, get_outcome_name(run.task, run.get_label(item.row)), replies.get(run.pk)) for run in runs]
    return (
        render(request, "review/llm/scoring/item_panel.html", {"lines": predictions}) if predictions else HttpResponse()
    )
