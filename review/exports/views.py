from django.core.paginator import Paginator
from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from annotator.batches.access import get_batch
from annotator.items.counts import count_batch
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from mathvet.web.idempotency import get_idempotency_key
from review.exports.actions import delete_export, download_export, get_export, list_exports, start_export
from review.exports.forms import BatchExportForm, PushForm
from review.exports.hub_token import delete_unused_tokens
from review.exports.models import Export
from review.exports.pushing import start_push

EXPORTS_PER_PAGE = 10


@page_view(Role.ADMIN, "GET POST")
def show_exports(request: Request, name: str) -> HttpResponse:
    """List the batch's exports, or start one on POST. `?items=4,8,15` limits the new export to those item ids."""
    batch = get_batch(request.user, name)
    if request.method == "POST":
        options = clean_form(BatchExportForm(batch, request.POST))
        batches = [batch, *options.pop("more_batches")]
        start_export(batches, by=request.user, idempotency_key=get_idempotency_key(request), **options)
        return redirect("exports", name)
    delete_unused_tokens()
    items = request.GET.get("items", "")
    exports_page = Paginator(list_exports(batch), EXPORTS_PER_PAGE).get_page(request.GET.get("page"))
    counts = count_batch(batch)
    context = {
        "batch": batch,
        "form": BatchExportForm(batch, initial={"licence": exports_page[0].licence} if exports_page else {}),
        "items": items,
        "selected": len(set(items.split(","))),
        "undecided": counts.open + counts.in_review,
        "past": exports_page,
        "cards": [_build_export_card(export) for export in exports_page],
    }
    return render(request, "review/exports/page.html", context)


def _build_export_card(export: Export) -> tuple[Export, PushForm]:
    initial = {"repository": export.push.arguments["repository"]} if export.push else {}
    return export, PushForm(auto_id=f"push-{export.pk}-%s", initial=initial)


def _render_export_card(request: Request, export_id: int) -> HttpResponse:
    export, push_form = _build_export_card(get_export(export_id))
    return render(request, "review/exports/page.html#export", {"export": export, "push_form": push_form})


@page_view(Role.ADMIN)
def show_export_card(request: Request, export_id: int) -> HttpResponse:
    delete_unused_tokens()
    return _render_export_card(request, export_id)


@page_view(Role.ADMIN)
def download_export_file(request: Request, export_id: int) -> FileResponse:
    file, filename = download_export(get_export(export_id), by=request.user)
    return FileResponse(file, as_attachment=True, filename=filename)


@page_view(Role.ADMIN, "POST")
def remove_export(request: Request, export_id: int) -> HttpResponse:
    delete_export(get_export(export_id), by=request.user)
    return HttpResponse(headers={"HX-Refresh": "true"})


@page_view(Role.ADMIN, "POST")
@sensitive_post_parameters("token")
def push_export_to_hub(request: Request, export_id: int) -> HttpResponse:
    start_push(get_export(export_id), by=request.user, **clean_form(PushForm(request.POST)))
    return _render_export_card(request, export_id)
