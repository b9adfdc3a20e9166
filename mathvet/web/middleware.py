from collections.abc import Callable
from ipaddress import ip_address
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from mathvet.db.request_priority import mark_request_thread
from mathvet.revisions import RevisionConflictError
from mathvet.system_errors import to_user_error
from mathvet.web.views import (
    handle_unauthenticated,
    is_page_form,
    is_script_request,
    render_error,
    render_revision_conflict,
)

Handler = Callable[[HttpRequest], HttpResponse]


def prioritize_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        with mark_request_thread():
            return get_response(request)

    return middleware


def disable_caching(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        # Labels must not stay in a shared computer's browser cache after logout.
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def get_client_ip(request: HttpRequest) -> str | None:
    """Return the last X-Forwarded-For entry, which the site's proxy added. A client can forge the earlier ones."""
    try:
        return str(ip_address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()))
    except ValueError:
        return request.META.get("REMOTE_ADDR")


class HtmxLoginRequiredMiddleware(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if is_script_request(request):  # htmx would follow the redirect and replace the input with the login page
            return handle_unauthenticated(request)
        return super().handle_no_permission(request, view_func)


def adapt_form_responses(get_response: Handler) -> Handler:
    """The server's half of static/js/forms.js."""

    def middleware(request: HttpRequest) -> HttpResponse:
        page_user_id = request.headers.get("X-Page-User")
        if page_user_id and request.user.is_authenticated and page_user_id != str(request.user.pk):
            message = _("This page was opened by another user, and you are now signed in as %(name)s. Reload it.")
            return render_error(request, message % {"name": request.user.get_username()}, 409)
        response = get_response(request)
        if is_page_form(request):
            if response.status_code in (302, 303):  # fetch() would follow it, and consume the next page's messages
                response.status_code = 200
                response["HX-Redirect"] = response["Location"]
                del response["Location"]
            elif response.get("Content-Type", "").startswith("text/html") and response.content:
                response["X-Page"] = "true"
        return response

    return middleware


class UserErrorMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        error = to_user_error(exception)
        if isinstance(error, RevisionConflictError):
            return render_revision_conflict(request, error)
        return render_error(request, str(error), error.status) if error else None
