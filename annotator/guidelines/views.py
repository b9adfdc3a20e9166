from django.http import HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRefresh

from annotator.batches.access import get_batch
from annotator.guidelines import actions
from annotator.items.access import get_item
from mathvet.revisions import compute_revision
from mathvet.roles import Role
from mathvet.web.access import Request, page_view


@page_view(Role.ANNOTATOR)
def show_guidelines(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    context = {"batch": batch, "precedents": actions.list_precedents(batch, request.user)}
    context["revision"] = compute_revision(batch.guidelines)
    return render(request, "annotator/guidelines/page.html", context)


@page_view(Role.ANNOTATOR)
def show_guidelines_panel(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    context = {"batch": batch, "precedents": actions.list_precedents(batch, request.user)}
    return render(request, "annotator/guidelines/page.html#panel", context)


@page_view(Role.REVIEWER, "POST")
def update_guidelines(request: Request, name: str) -> HttpResponse:
    batch, text = get_batch(request.user, name), request.POST.get("text", "").replace("\r\n", "\n")
    if "preview" in request.POST:
        return render(request, "annotator/guidelines/preview.html", {"text": text[: actions.MAX_GUIDELINES_LENGTH]})
    actions.save_guidelines(batch, text, by=request.user, revision=request.POST.get("revision"))
    return HttpResponseClientRefresh()


@page_view(Role.REVIEWER, "POST")
def update_precedent(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    actions.set_precedent(item, "on" in request.POST, by=request.user, revision=request.POST.get("revision"))
    return redirect(item)
