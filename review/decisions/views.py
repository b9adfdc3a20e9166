from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from annotator.items.access import get_item
from annotator.labelling.visibility import (
    Access,
    reveal_labels,
)
from mathvet.errors import ForbiddenError
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from review.decisions import actions


@page_view(Role.REVIEWER, "POST")
def reopen_item(request: Request, item_id: int) -> HttpResponse:
    item = get_item(request.user, item_id)
    actions.reopen_item(item, request.user, revision=request.POST.get("revision"))
    can_review = actions.get_reviewable_items(item.batch, request.user).filter(pk=item.pk).exists()
    return redirect("review", item.batch.name) if can_review else redirect(item)


@page_view(Role.ANNOTATOR)
def show_decision_note(request: Request, item_id: int) -> HttpResponse:
    """Render the decision note of a precedent, or of a gold item that the user mislabelled in the qualification."""
    item = get_item(request.user, item_id)
    if not reveal_labels(request.user, [item], Access.BROWSE):
        raise ForbiddenError(_("You cannot see this item's labels while you could still vote on it."))
    return render(request, "review/decisions/note.html", {"decision": item.decisions.filter(standing=True).first()})
