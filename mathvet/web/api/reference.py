"""The OpenAPI schema as an HTML page. It is rendered on the server, so it needs no CDN and no JavaScript."""

from functools import cache
from typing import Any, NamedTuple

from django.http import HttpResponse
from django.shortcuts import render
from drf_spectacular.generators import SchemaGenerator

from mathvet.roles import Role
from mathvet.web.access import Request, page_view

Schema = dict[str, Any]
_MAX_FIELD_DEPTH = 3


class Field(NamedTuple):
    name: str
    type_name: str
    required: bool
    description: str


class Operation(NamedTuple):
    method: str
    path: str
    role: str
    description: str
    sections: list[tuple[str, list[Field]]]  # the query, the request body, and the response for each status


@page_view(Role.ANNOTATOR)
def show_api_reference(request: Request) -> HttpResponse:
    return render(
        request, "mathvet/api.html", {"calls": _list_operations(), "base": request.build_absolute_uri("/api/v1/")}
    )


@cache
def _list_operations() -> list[Operation]:
    schema = SchemaGenerator().get_schema(public=True)
    components = schema["components"]["schemas"]
    operations = []
    for path, path_item in schema["paths"].items():
        for method, operation in path_item.items():
            query = [
                Field(
                    definition["name"],
                    _format_type(definition["schema"]),
                    definition.get("required", False),
                    definition.get("description", ""),
                )
                for definition in operation.get("parameters", [])
                if definition["in"] == "query"
            ]
            sections = [("query", query), ("body", _list_content_fields(operation.get("requestBody", {}), components))]
            responses = [
                (code, _list_content_fields(definition, components))
                for code, definition in operation["responses"].items()
                if code != "4XX"
            ]
            sections = [section for section in sections if section[1]] + responses
            operations.append(
                Operation(method.upper(), path, operation["x-role"], operation.get("description", ""), sections)
            )
    return operations


def _list_content_fields(definition: Schema, components: Schema) -> list[Field]:
    media: Schema = next(iter(definition.get("content", {}).values()), {})
    return _list_fields(media.get("schema", {}), components, "")


def _resolve_reference(schema: Schema, components: Schema) -> Schema:
    inner = next(iter(schema.get("allOf", [])), schema)
    return components[inner["$ref"].rpartition("/")[2]] | schema if "$ref" in inner else schema


def _list_fields(schema: Schema, components: Schema, prefix: str) -> list[Field]:
    schema = _resolve_reference(schema, components)
    if "items" in schema:
        return _list_fields(schema["items"], components, f"{prefix.removesuffix('.')}[].")
    fields = []
    for name, property_schema in schema.get("properties", {}).items():
        # Drop the generated list of choices from the description: `type_name` already lists them.
        description = property_schema.get("description", "").partition("* `")[0].strip()
        required = name in schema.get("required", [])
        fields.append(
            Field(prefix + name, _format_type(_resolve_reference(property_schema, components)), required, description)
        )
        if prefix.count(".") < _MAX_FIELD_DEPTH:
            fields += _list_fields(property_schema, components, f"{prefix}{name}.")
    return fields


def _format_type(schema: Schema) -> str:
    type_names = [str(choice) for choice in schema.get("enum", []) if choice] or [schema.get("type", "any")]
    return " | ".join(type_names + ["null"] * bool(schema.get("nullable")))
