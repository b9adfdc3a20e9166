"""Request every URL with every method, as each role and anonymously. access.toml lists the expected permissions."""

import tomllib
from pathlib import Path

import pytest
from django.db import transaction
from django.test import Client

from annotator.models import Batch
from benchmarks.routes import list_routes
from tests.demo_data import create_demo_data

ROLES = ["nobody", "annotator", "reviewer", "admin"]
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


@pytest.fixture
def clients(make_client, annotators, reviewer, admin, model_server):
    return dict(zip(ROLES, [Client(), *map(make_client, [annotators[0], reviewer, admin])], strict=True))


def request_with_rollback(client, method, path):
    """Send an empty `method` request to `path`, roll back the database and cookies, and return the response."""
    cookies = client.cookies.copy()
    with transaction.atomic():
        response = client.generic(method, path)
        transaction.set_rollback(True)
    client.cookies.update(cookies)
    assert response.status_code < 500, f"{method} {path}"
    return response


def is_authorized(response):
    redirects_to_sign_in = response.status_code == 302 and response.url.startswith("/sign-in/?next=")
    lacks_role = response.status_code == 403 and b"This needs the role" in response.content
    return not (redirects_to_sign_in or lacks_role or response.status_code == 401)


def test_each_route_requires_minimum_role_and_returns_no_server_error(clients, admin):
    routes_by_minimum_role = {role: [] for role in ROLES}
    url_arguments = create_demo_data(admin)
    for route in list_routes():
        paths = {route.build_path(arguments) for arguments in url_arguments}
        for method in METHODS:
            if request_with_rollback(clients["admin"], method, min(paths)).status_code == 405:
                continue
            authorized = [
                all(is_authorized(request_with_rollback(clients[role], method, path)) for path in paths)
                for role in ROLES
            ]
            assert authorized == sorted(authorized), f"{method} {route.name} does not nest the roles"
            if method in ("GET", "POST") or route.name.startswith("api-"):
                routes_by_minimum_role[ROLES[authorized.index(True)]].append(f"{method} {route.name}")
    expected = tomllib.loads(Path(__file__).with_name("access.toml").read_text())
    assert {role: set(calls) for role, calls in routes_by_minimum_role.items()} == {
        role: set(expected[role]) for role in ROLES
    }


def test_members_only_batch_is_inaccessible_to_non_members(clients, admin):
    url_arguments = create_demo_data(admin)
    Batch.objects.update(members_only=True)
    batch_routes = [route for route in list_routes() if route.parameters and route.name != "join"]
    accessible_routes = [
        f"{method} {route.name}"
        for route in batch_routes
        for method in METHODS
        for arguments in url_arguments
        if request_with_rollback(clients["reviewer"], method, route.build_path(arguments)).status_code < 400
    ]
    assert accessible_routes == []


@pytest.mark.parametrize("invalid_arguments", [{"name": "a\0b", "task": "\0", "secret": "\0"}, "huge ids"])
def test_invalid_url_arguments_cause_no_server_error(clients, admin, invalid_arguments):
    arguments = create_demo_data(admin)[0]
    arguments |= (
        invalid_arguments
        if invalid_arguments != "huge ids"
        else {name: 10**30 for name in arguments if name.endswith("_id")}
    )
    statuses = {
        request_with_rollback(clients["admin"], method, route.build_path(arguments)).status_code
        for route in list_routes()
        for method in METHODS
    }
    assert 404 in statuses


@pytest.mark.parametrize("path", ["/admin/", "/admin/mathvet/user/", "/admin/annotator/batch/"])
def test_django_admin_requires_admin_role(clients, path):
    assert [clients[role].get(path).status_code for role in ROLES] == [302, 302, 302, 200]
