"""Recognizes a retry of a request whose response was lost. static/js/forms.js sends the Idempotency-Key header."""

import json
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext as _

from mathvet.web.views import is_script_request

_SESSION_KEY = "navigation_by_idempotency_key"
_NAVIGATION_HEADERS = ("HX-Redirect", "HX-Refresh")
_MAX_STORED_NAVIGATIONS = 10


def get_idempotency_key(request: HttpRequest) -> str | None:
    """Return 64 hexadecimal digits that are equal only for `request` and its retries, or None without the header.

    The key depends on the user, the URL and the posted fields, and cannot be computed without SECRET_KEY.
    """
    if not (client_key := request.headers.get("Idempotency-Key")):
        return None
    identity = json.dumps([client_key, request.user.pk, request.get_full_path(), sorted(request.POST.lists())])
    return salted_hmac("idempotency-key", identity, algorithm="sha256").hexdigest()


class ReplayNavigationMiddleware(MiddlewareMixin):
    """Answers the retry of a POST that ended in a redirect or a reload with that navigation, without calling the view.

    The navigation is stored in the session. Other responses are not stored: they can hold labels and secrets, and a
    vote must not pay for another write. Uploads are excluded, because the key does not depend on their content.
    """

    def process_view(self, request: HttpRequest, *_arguments: Any) -> HttpResponse | None:
        if request.method != "POST" or not is_script_request(request) or request.FILES:
            return None
        key = request.META["mathvet.idempotency_key"] = get_idempotency_key(request)
        if headers := request.session.get(_SESSION_KEY, {}).get(key):
            messages.info(request, _("Your first attempt did reach the server, so it was not repeated."))
            return HttpResponse(headers=headers)
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        key = request.META.get("mathvet.idempotency_key")
        headers = {name: response[name] for name in _NAVIGATION_HEADERS if name in response}
        if key and headers and request.user.is_authenticated:
            navigations = request.session.get(_SESSION_KEY, {}) | {key: headers}
            request.session[_SESSION_KEY] = dict(list(navigations.items())[-_MAX_STORED_NAVIGATIONS:])
        return response
