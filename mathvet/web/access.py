from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.views.decorators.http import require_http_methods

from mathvet.roles import Role, check_role

if TYPE_CHECKING:
    from mathvet.accounts.models import User

View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    """For type annotations: a request whose `user` is authenticated."""

    user: User


def page_view(role: Role, methods: str = "GET") -> Callable[[View], View]:
    """Restrict a view to users with at least `role`. `methods` lists the allowed HTTP methods, e.g. "GET POST"."""

    def decorator(view: View) -> View:
        restricted_view = require_http_methods(methods.split())(view)

        @wraps(view)
        def wrapper(request: Request, **kwargs: Any) -> HttpResponseBase:
            check_role(request.user, role)
            return restricted_view(request, **kwargs)

        return wrapper

    return decorator
