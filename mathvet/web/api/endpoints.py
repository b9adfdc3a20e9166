"""Shared behaviour of API endpoints: the role check, the OpenAPI schema entry and the error format."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from typing import TYPE_CHECKING, Any

from django import forms
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import exception_handler

from mathvet.revisions import RevisionConflictError
from mathvet.roles import Role, check_role
from mathvet.system_errors import to_user_error

if TYPE_CHECKING:
    from mathvet.accounts.models import User


class ApiRequest(Request):
    """For type annotations: a request whose `user` is authenticated."""

    user: User


class ProblemSerializer(serializers.Serializer):
    detail = serializers.CharField()
    revision = serializers.JSONField(required=False, help_text="After a stale `revision` (409): the current one.")
    current = serializers.DictField(required=False, help_text="After a stale `revision` (409): the current values.")


def build_revision_field() -> serializers.CharField:
    help_text = "Send the revision that you read, and the call answers 409 if someone has changed this since."
    return serializers.CharField(required=False, allow_blank=True, help_text=help_text)


def api_endpoint(methods: str, role: Role, *, request: Any = None, responses: Any = None, **schema: Any) -> Callable:
    """Make a function an API endpoint that requires `role`.

    `methods` lists the allowed HTTP methods, e.g. "GET POST". The function's docstring is the OpenAPI description.
    GET takes the query `parameters`, as does DELETE if there are any. Other methods take the fields of `request`.
    Any other name is refused.
    """
    success_responses = responses if isinstance(responses, dict) else {200: responses} if responses else {204: None}

    get_parameter_names = cache(lambda: _list_names(schema.get("parameters", [])))
    get_field_names = cache(
        lambda: _list_names(request.values() if isinstance(request, dict) else filter(None, [request]))
    )

    def decorator(view: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(view)
        def wrapper(api_request: Any, **kwargs: Any) -> Any:
            check_role(api_request.user, role)
            has_body = api_request.method != "GET" and not (api_request.method == "DELETE" and "parameters" in schema)
            parameter_names, field_names = ([], get_field_names()) if has_body else (get_parameter_names(), [])
            _check_known_names(api_request.query_params, parameter_names, _("This call takes no such parameter."))
            _check_known_names(api_request.data, field_names, _("This call takes no such field."))
            return view(api_request, **kwargs)

        all_responses = {**success_responses, "4XX": ProblemSerializer}
        add_schema = extend_schema(
            request=request, responses=all_responses, extensions={"x-role": role.value}, **schema
        )
        return add_schema(api_view(methods.split())(wrapper))

    return decorator


def _list_names(declarations: Iterable[Any]) -> list[str]:
    """Return the names that `declarations` declare. Each is a serializer class or an OpenApiParameter."""
    return [
        name
        for declaration in declarations
        for name in ([declaration.name] if isinstance(declaration, OpenApiParameter) else declaration().fields)
    ]


def _check_known_names(data: Any, known_names: list[str], message: str) -> None:
    """Refuse the keys of `data` that are not in `known_names`: ignoring a misspelt filter gives a wrong result."""
    sent_names = data if isinstance(data, Mapping) else ()
    if unknown_names := [name for name in sent_names if name not in (*known_names, "csrfmiddlewaretoken")]:
        if known_names:
            message += " " + _("It takes: %(names)s.") % {"names": ", ".join(known_names)}
        raise ValidationError({name: [message] for name in unknown_names[:10]})


def build_query_parameters(form_class: type[forms.Form]) -> list[OpenApiParameter]:
    """Return an OpenAPI query parameter for each field of `form_class`."""
    types_by_field = {forms.BooleanField: bool, forms.IntegerField: int, forms.ModelChoiceField: int}
    return [
        OpenApiParameter(
            name,
            types_by_field.get(type(field), str),
            enum=[code for code, _text in field.choices if code] if type(field) is forms.ChoiceField else None,  # type: ignore[union-attr,misc]
        )
        for name, field in form_class.base_fields.items()
    ]


def validate_data(serializer_class: type[serializers.Serializer], data: Any, **options: Any) -> dict[str, Any]:
    serializer = serializer_class(data=data, **options)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """Return the error response: always with `detail`, and for a ValidationError with `fields` too."""
    if isinstance(error, RevisionConflictError):
        body = {"detail": str(error), "revision": error.revision, "current": error.values}
        return Response(body, status=error.status)
    if user_error := to_user_error(error):
        return Response({"detail": str(user_error)}, status=user_error.status)
    if isinstance(error, ValidationError):
        return Response({"detail": _format_error_detail(error.detail), "fields": error.detail}, status=400)
    return exception_handler(error, context)


def _format_error_detail(detail: Any) -> str:
    if isinstance(detail, dict):
        return " ".join(f"{field}: {_format_error_detail(field_detail)}" for field, field_detail in detail.items())
    return " ".join(map(_format_error_detail, detail)) if isinstance(detail, list) else str(detail)
