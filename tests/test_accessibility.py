"""Check every page as each role in light and dark mode at 768 px, and for horizontal overflow at 390 px too."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from benchmarks.routes import list_routes
from tests.demo_data import create_demo_data

pytestmark = pytest.mark.no_database

SERIOUS_IMPACTS = ("serious", "critical")
LOADING_SELECTOR = ".htmx-request, [hidden][hx-trigger=load]"


def iter_page_paths(client, url_arguments):
    for path in sorted({route.build_path(arguments) for route in list_routes() for arguments in url_arguments}):
        response = client.get(path)
        if response.status_code == 200 and not response.streaming and b"<!doctype html>" in response.content[:40]:
            yield path


def iter_violations(page, axe):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        for violation in axe.run(page, options={"resultTypes": ["violations"]}).response["violations"]:
            if violation["impact"] in SERIOUS_IMPACTS:
                yield f"{scheme}: {violation['id']} at {violation['nodes'][0]['html'][:150]}"
    for width in (390, 768):
        page.set_viewport_size({"width": width, "height": 1024})
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            yield f"scrolls sideways at {width} px"


@pytest.mark.parametrize(
    ("role", "required_paths"),
    [
        ("annotator", {"/batches/demo/label/", "/batches/demo/annotators/"}),
        ("reviewer", {"/batches/demo/review/", "/batches/demo/audit/", "/trends/"}),
        ("admin", {"/batches/demo/settings/", "/history/"}),
    ],
)
def test_no_page_has_serious_violation_or_horizontal_overflow(
    role, required_paths, site, admin, reviewer, annotators, make_client, model_server
):
    url_arguments, axe, violations_by_path = create_demo_data(admin), Axe(), {}
    user = {"annotator": annotators[0], "reviewer": reviewer, "admin": admin}[role]
    page = site.open_page(user, viewport={"width": 768, "height": 1024})
    for path in iter_page_paths(make_client(user), url_arguments):
        assert page.goto(path).status == 200, path
        expect(page.locator(LOADING_SELECTOR)).to_have_count(0, timeout=30_000)
        violations_by_path[path] = list(iter_violations(page, axe))
    assert {path: violations for path, violations in violations_by_path.items() if violations} == {}
    assert violations_by_path.keys() >= required_paths
