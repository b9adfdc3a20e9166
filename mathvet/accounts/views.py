from axes.utils import reset as lift_lockout
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRefresh

from mathvet.accounts import actions
from mathvet.accounts.forms import JoinForm, TokenForm
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from mathvet.web.idempotency import get_idempotency_key


@login_not_required
def accept_invitation(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = actions.get_invitation(secret)
    form = JoinForm(request.POST or None, instance=invitation.user)
    if form.is_valid():
        user = actions.accept_invitation(invitation, form.cleaned_data["username"], form.cleaned_data["new_password"])
        lift_lockout(username=user.username)
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
        return redirect("home")
    return render(request, "mathvet/accounts/join.html", {"form": form, "invitation": invitation})


@page_view(Role.ANNOTATOR, "GET POST")
def edit_account(request: Request) -> HttpResponse:
    form = PasswordChangeForm(request.user, request.POST or None)
    form.fields["new_password1"].help_text = JoinForm.base_fields["new_password"].help_text
    if form.is_valid():
        actions.set_password(request.user, form.cleaned_data["new_password1"])
        update_session_auth_hash(request, request.user)
        messages.success(request, _("Your password is changed. You are signed out everywhere else."))
        return redirect("account")
    return render(request, "mathvet/accounts/account.html", {"form": form})


@page_view(Role.ANNOTATOR, "POST")
def create_token(request: Request) -> HttpResponse:
    name = clean_form(TokenForm(request.POST))["name"]
    secret = actions.create_token(request.user, name, idempotency_key=get_idempotency_key(request))
    return render(request, "mathvet/accounts/account.html#tokens", {"secret": secret})


@page_view(Role.ANNOTATOR, "POST")
def revoke_token(request: Request, token_id: int) -> HttpResponse:
    actions.revoke_token(request.user, token_id)
    return HttpResponseClientRefresh()
