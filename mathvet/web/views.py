"""The health check and the error views."""

from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import DisallowedHost
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from mathvet.errors import UserError
from mathvet.revisions import RevisionConflictError
from mathvet.system_errors import to_user_error

TEXT_CONTENT_TYPE = "text/plain; charset=utf-8"


def is_script_request(request: HttpRequest) -> bool:
    """Return whether a page's script sent `request`, and will show an error response without leaving the page."""
    return "HX-Request" in request.headers


def is_page_form(request: HttpRequest) -> bool:
    """Return whether forms.js sent `request` for a plain form, which expects a redirect or a whole page."""
    return "HX-Boosted" in request.headers


def is_htmx(request: HttpRequest) -> bool:
    """Return whether `request` expects a fragment of a page."""
    return is_script_request(request) and not is_page_form(request)


@login_not_required
def check_health(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return HttpResponse("ok", content_type=TEXT_CONTENT_TYPE)


def render_error(request: HttpRequest, message: str, status: int) -> HttpResponse:
    """Return `message` as plain text for htmx (the page keeps its input), as JSON for the API, or as an HTML page."""
    if is_script_request(request):
        return HttpResponse(message, status=status, content_type=TEXT_CONTENT_TYPE)
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    # Render without the request: context processors query the database, which may be what failed.
    return render(None, "mathvet/refusal.html", {"message": message, "status": status}, status=status)


def render_revision_conflict(request: HttpRequest, error: RevisionConflictError) -> HttpResponse:
    """Return a 409 that lets the user send the same input again, with the current revision."""
    if is_script_request(request):
        response = render_error(request, str(error), error.status)
        response["X-Revision"] = str(error.revision)
        return response
    posted_fields = [
        (name, value)
        for name, values in request.POST.lists()
        for value in values
        if name not in ("revision", "csrfmiddlewaretoken")
    ]
    context = {"message": str(error), "status": error.status, "conflict": error, "posted_fields": posted_fields}
    return render(request, "mathvet/refusal.html", context, status=error.status)


def handle_unauthenticated(request: HttpRequest) -> HttpResponse:
    message = _("You are signed out, so this was not stored. Sign in again in a new tab, then try again here.")
    return render_error(request, message, 401)


def handle_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if is_script_request(request) and not request.user.is_authenticated:
        return handle_unauthenticated(request)
    return render_error(request, _("This form is out of date or came from another site. Reload the page."), 403)


def handle_lockout(request: HttpRequest, *_args: Any, **_options: Any) -> HttpResponse:
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    return render_error(request, _("Too many wrong passwords. Try again in %d minutes.") % minutes, 429)


def handle_bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return render_error(request, _("This site does not answer to that name. An admin sets it in MATHVET_URL."), 400)
    error = to_user_error(exception) or UserError(_("The request could not be read."))
    return render_error(request, str(error), error.status)


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return render_error(request, _("There is nothing at this address."), 404)


def handle_server_error(request: HttpRequest) -> HttpResponse:
    return render_error(request, _("Something went wrong on the server. Its log has the details."), 500)
