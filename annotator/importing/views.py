import json
from itertools import batched
from typing import Any

from django.http import HttpResponse, QueryDict, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect

from annotator.batches.access import get_batch
from annotator.batches.models import Batch
from annotator.importing import actions
from annotator.importing.file_labels import is_complete
from annotator.importing.forms import FileForm, ItemOptionsForm, NewBatchForm, VoteOptionsForm, VotesForm
from annotator.importing.history_writer import infer_rater_count
from annotator.importing.mapping import parse_mapping
from annotator.importing.models import Import
from annotator.importing.readers import Rejection
from annotator.importing.records import get_row_origin, iter_row_records
from annotator.importing.reports import iter_rejected_lines
from annotator.importing.sources import NewItem
from annotator.importing.undo import check_undoable
from annotator.items.access import get_item
from annotator.taxonomy import STANDARD_SIDES, Labels, list_text_sides
from mathvet.errors import UserError
from mathvet.jobs.actions import wait_for_job
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from mathvet.web.views import is_htmx

MAX_PREVIEW_LENGTH = 20_000


@page_view(Role.ADMIN, "GET POST")
def import_new_batch(request: Request) -> HttpResponse:
    if request.method == "POST":
        form_data = clean_form(NewBatchForm(request.POST, request.FILES))
        return _create_draft(request, form_data.pop("name"), form_data | {"needs_new_batch": True})
    return render(
        request, "annotator/importing/new_batch.html", {"form": NewBatchForm(), "imports": _list_imports(None)}
    )


@page_view(Role.ADMIN, "GET POST")
def add_file(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    if request.method == "POST":
        return _create_draft(request, batch.name, clean_form(FileForm(request.POST, request.FILES)))
    context = {"batch": batch, "form": FileForm(), "imports": _list_imports(batch)}
    return render(request, "annotator/importing/add_file.html", context)


@page_view(Role.ADMIN, "GET POST")
def add_votes(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    if request.method == "GET":
        context = {"batch": batch, "form": VotesForm(), "imports": _list_imports(batch)}
        return render(request, "annotator/importing/add_votes.html", context)
    options = clean_form(VotesForm(request.POST, request.FILES))
    return _create_draft(
        request, batch.name, {"file": options.pop("file"), "kind": Import.Kind.VOTES, "options": options}
    )


@page_view(Role.ADMIN, "POST")
def correct_import(request: Request, import_id: int) -> HttpResponse:
    """Create a draft that replaces the import, and starts from its options."""
    run = actions.get_import(import_id)
    check_undoable(run)
    options = {name: value for name, value in run.options.items() if name != "raters"} | {"replace": run.pk}
    draft_fields = {"file": request.FILES.get("file"), "kind": run.kind, "options": options}
    if not draft_fields["file"] and run.dataset:
        draft_fields |= {"dataset": run.dataset["name"], "config": run.dataset["config"], "split": run.dataset["split"]}
    return _create_draft(request, run.batch.name if run.batch else run.batch_name, draft_fields)


@page_view(Role.ADMIN, "POST")
def undo_import(request: Request, import_id: int) -> HttpResponse:
    run = actions.get_import(import_id)
    wait_for_job(actions.start_undo(run, by=request.user), 0.5)
    return _build_redirect(request, run.get_absolute_url())


@page_view(Role.ADMIN)
def show_item_origin(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    return render(request, "annotator/importing/origin.html", {"origin": get_row_origin(item.batch, item.row)})


@page_view(Role.ADMIN, "GET POST")
def show_import(request: Request, import_id: int) -> HttpResponse:
    """Show a draft's preview, its job's progress or its report. POST starts the import."""
    run = actions.get_import(import_id)
    if request.method == "POST":
        options = _parse_options(run, request.POST)
        wait_for_job(
            actions.start_import(run, by=request.user, batch_name=request.POST.get("name", "").strip(), **options), 0.5
        )
        return _build_redirect(request, run.get_absolute_url())
    context: dict[str, Any] = {"run": run, "batch": run.batch, "rejections": run.list_rejections()}
    if run.report is None and not run.is_running and run.stored_files:
        options = _parse_options(run, request.GET) if "encoding" in request.GET or "map" in request.GET else run.options
        context |= (_build_vote_draft_context if run.kind == Import.Kind.VOTES else _build_draft_context)(run, options)
        context["replaced"] = Import.objects.filter(pk=options.get("replace") or 0, undone_at=None).first()
        context["is_name_taken"] = (
            run.needs_new_batch and not run.batch and Batch.objects.filter(name=run.batch_name).exists()
        )
    elif run.report and not run.undone_at and not run.is_undoing:
        try:
            check_undoable(run)
        except UserError as error:
            context["undo_problem"] = str(error)
    context["frame"] = "annotator/batch_base.html" if run.batch and run.batch.size else "mathvet/base.html"
    return render(request, "annotator/importing/import.html", context)


@page_view(Role.ADMIN, "POST")
def discard_import(request: Request, import_id: int) -> HttpResponse:
    run = actions.get_import(import_id)
    actions.discard_import(run)
    return _build_redirect(
        request, reverse("import-more", args=[run.batch.name]) if run.batch else reverse("import-new")
    )


@page_view(Role.ADMIN)
def download_rejected_rows(request: Request, import_id: int) -> StreamingHttpResponse:
    return build_rejected_rows_response(actions.get_import(import_id))


def build_rejected_rows_response(run: Import) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="rejected-{run.pk}.jsonl"'}
    return StreamingHttpResponse(
        iter_rejected_lines(run), content_type="application/jsonl; charset=utf-8", headers=headers
    )


@page_view(Role.ADMIN)
def download_row_records(request: Request, import_id: int) -> StreamingHttpResponse:
    return build_row_records_response(actions.get_import(import_id))


def build_row_records_response(run: Import) -> StreamingHttpResponse:
    chunks = ("".join(f"{json.dumps(record)}\n" for record in chunk) for chunk in batched(iter_row_records(run), 1000))
    headers = {"Content-Disposition": f'attachment; filename="rows-{run.pk}.jsonl"'}
    return StreamingHttpResponse(chunks, content_type="application/jsonl; charset=utf-8", headers=headers)


def _create_draft(request: Request, batch_name: str, form_data: dict[str, Any]) -> HttpResponse:
    run = actions.create_draft_import(batch_name, by=request.user, upload=form_data.pop("file"), **form_data)
    if run.dataset:
        actions.start_download(run)
    return _build_redirect(request, run.get_absolute_url())


def _build_redirect(request: Request, url: str) -> HttpResponse:
    return HttpResponseClientRedirect(url) if is_htmx(request) else redirect(url)


def _list_imports(batch: Batch | None) -> list[Import]:
    return list(Import.objects.filter(batch=batch).select_related("job", "created_by").order_by("-pk")[:50])


def _parse_options(run: Import, query: QueryDict) -> dict[str, Any]:
    options = {"replace": run.options.get("replace")}
    if run.kind == Import.Kind.VOTES:
        return options | clean_form(VoteOptionsForm(query))
    return options | clean_form(ItemOptionsForm(query)) | {"mapping": parse_mapping(filter(None, query.getlist("map")))}


def _build_vote_draft_context(run: Import, options: dict[str, Any]) -> dict[str, Any]:
    context: dict[str, Any] = {"form": VoteOptionsForm(initial=options)}
    try:
        preview = actions.preview_votes(run, **options)
    except UserError as error:
        return {**context, "problem": str(error)}
    votes = [vote | {"labels": Labels(*vote["labels"].values())} for vote in preview["votes"]]
    return {**context, "preview": preview, "votes": votes}


def _build_draft_context(run: Import, options: dict[str, Any]) -> dict[str, Any]:
    raters = options.get("raters") or (run.batch or Batch()).raters
    context: dict[str, Any] = {"form": ItemOptionsForm(initial={**options, "raters": raters})}
    try:
        preview = actions.preview_import(run, **options)
    except UserError as error:
        return {**context, "problem": str(error)}
    if raters == Batch().raters and (rater_count := infer_rater_count(preview.rows)):
        context["form"].initial["raters"] = rater_count
    titles = {
        "question": _("Question"),
        "answer": _("Answer"),
        "reference_answer": _("Reference answer"),
        "id": _("Id"),
    }
    explicit_mapping = options.get("mapping", {})
    fields = [
        {"name": name, "title": titles[name], "column": column, "given": name in explicit_mapping}
        for name, column in preview.mapping.items()
    ]
    rows = [row if isinstance(row, Rejection) else _build_preview_row(row) for row in preview.rows]
    return {**context, "preview": preview, "fields": fields, "rows": rows}


def _build_preview_row(item: NewItem) -> dict[str, Any]:
    has_complete_labels = item.labels and is_complete(item.labels, list_text_sides(item, STANDARD_SIDES))
    return {
        **item._asdict(),
        "question": item.question[:MAX_PREVIEW_LENGTH],
        "answer": (item.answer or "")[:MAX_PREVIEW_LENGTH],
        "steps": item.steps if len(item.answer or "") <= MAX_PREVIEW_LENGTH else None,
        "labels": item.labels if item.uses_labels and has_complete_labels else None,
        "no_verdict": item.uses_labels and not has_complete_labels,
    }
