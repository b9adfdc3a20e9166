"""Views of the user management page, for admins."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect

from mathvet.accounts import actions
from mathvet.accounts.forms import RoleForm
from mathvet.accounts.models import User
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from mathvet.web.idempotency import get_idempotency_key
from mathvet.web.views import is_htmx


def _render_users(request: Request, **extra_context: Any) -> HttpResponse:
    context = {
        "people": User.objects.order_by("simulated", "username"),
        "invitations": actions.list_pending_invitations(),
        "roles": Role.choices,
    }
    template = "mathvet/accounts/people.html#roster" if is_htmx(request) else "mathvet/accounts/people.html"
    return render(request, template, context | extra_context)


@page_view(Role.ADMIN)
def list_users(request: Request) -> HttpResponse:
    return _render_users(request)


@page_view(Role.ADMIN, "POST")
def create_invitation(request: Request) -> HttpResponse:
    role = clean_form(RoleForm(request.POST))["role"]
    link = actions.create_invitation(role, by=request.user, idempotency_key=get_idempotency_key(request))
    purpose = _("Send this link to one person. It works once, for 7 days.")
    return _render_users(request, secret=request.build_absolute_uri(link), purpose=purpose, invited_as=role)


@page_view(Role.ADMIN, "POST")
def revoke_invitation(request: Request, invitation_id: int) -> HttpResponse:
    actions.revoke_invitation(invitation_id, by=request.user)
    return _render_users(request)


@page_view(Role.ADMIN, "POST")
def update_user(request: Request, user_id: int) -> HttpResponse:
    user, revision = actions.get_user(user_id), request.POST.get("revision")
    if "active" in request.POST:
        actions.update_user(user, by=request.user, revision=revision, is_active=request.POST["active"] == "1")
    else:
        actions.update_user(user, by=request.user, revision=revision, **clean_form(RoleForm(request.POST)))
    if user == request.user and not user.is_admin:  # this page is no longer open to them
        return HttpResponseClientRedirect(reverse("home"))
    return _render_users(request)


@page_view(Role.ADMIN, "POST")
def create_password_link(request: Request, user_id: int) -> HttpResponse:
    user = actions.get_user(user_id)
    link = actions.create_password_link(user, by=request.user)
    purpose = _("Send this link to %(name)s, to choose a new password. It works once, for 7 days.") % {"name": user}
    return _render_users(request, secret=request.build_absolute_uri(link), purpose=purpose)
