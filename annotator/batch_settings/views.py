from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from annotator.batch_settings import actions
from annotator.batch_settings.forms import SettingsForm
from annotator.batches.access import get_batch
from annotator.labelling.gold import get_gold_supply
from annotator.labelling.settling import SETTLEMENT_SETTINGS
from mathvet.errors import UserError
from mathvet.revisions import RevisionConflictError, compute_revision
from mathvet.roles import Role
from mathvet.web.access import Request, page_view


@page_view(Role.ADMIN, "GET POST")
def edit_settings(request: Request, name: str) -> HttpResponse:
    batch = get_batch(request.user, name)
    form, status = SettingsForm(request.POST or None, batch), 200
    if form.is_valid():
        values = dict(form.cleaned_data)
        shown_settings = values.pop("shown_settings")
        revision = compute_revision(shown_settings) if shown_settings else None
        try:
            batch = actions.update_batch(batch, by=request.user, revision=revision, **values)
        except RevisionConflictError as error:
            batch.refresh_from_db()
            advice = _("Nothing was saved. The form now has their changes and yours: check it, and save again.")
            messages.warning(request, f"{actions.describe_settings_conflict(batch, shown_settings)} {advice}")
            form, status = SettingsForm(None, batch, form.get_edits()), error.status
        except UserError as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, _("The settings are saved."))
            if set(form.changed_data) & set(SETTLEMENT_SETTINGS) and batch.votes.exists():
                messages.info(request, _("The verdicts that came from votes are being worked out again."))
            return redirect("batch-settings", batch.name)
    gold_supply = get_gold_supply(batch)
    return render(
        request,
        "annotator/batch_settings/settings.html",
        {"batch": batch, "form": form, "gold": gold_supply},
        status=status,
    )


@page_view(Role.ADMIN, "POST")
def delete_batch(request: Request, name: str) -> HttpResponse:
    actions.delete_batch(get_batch(request.user, name), request.POST.get("typed_name", ""), by=request.user)
    messages.success(request, _("The batch “%(name)s” is deleted.") % {"name": name})
    return redirect("home")
