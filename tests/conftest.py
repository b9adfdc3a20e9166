import io
import json
import os
import shutil
from pathlib import Path

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import translation
from hypothesis import HealthCheck, settings
from rest_framework.test import APIClient

from mathvet.accounts.actions import create_token
from review.llm.providers.actions import save_provider
from tests import factories
from tests.live_server import LiveServer
from tests.model_server import ModelServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Playwright's synchronous API runs an event loop in this thread, which Django would detect as an async context.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"


@pytest.fixture(autouse=True)
def reset_language():
    """The test client runs requests in the test's thread, where Django leaves the request's language active."""
    yield
    translation.deactivate()


@pytest.fixture(scope="session")
def reference_directory():
    if not os.environ.get("MATHVET_REFERENCE_DIR"):
        pytest.skip("MATHVET_REFERENCE_DIR is not set")
    return Path(os.environ["MATHVET_REFERENCE_DIR"])


@pytest.fixture
def admin(db):
    return factories.make_user("admin", "admin")


@pytest.fixture
def reviewer(db):
    return factories.make_user("reviewer", "reviewer")


@pytest.fixture
def annotators(db):
    return [factories.make_user(f"annotator-{number}") for number in (1, 2, 3)]


@pytest.fixture
def make_client(db):
    """Return a function that creates a Django test client signed in as `user`."""

    def make_signed_in_client(user):
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return make_signed_in_client


@pytest.fixture
def make_api_client(db):
    """Return a function that creates an API client authenticated with a token of `user`."""
    return lambda user: APIClient(headers={"Authorization": f"Token {create_token(user, 'test')}"})


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def server(django_db_setup):
    with LiveServer() as running_server:
        yield running_server


@pytest.fixture
def site(server, chromium, transactional_db):
    """A `mathvet serve` process and its worker on the test database. `site.open_page(user, path)`
    returns a browser page.
    """
    with server.use_browser(chromium):
        yield server


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    """Return a function that loads `config` from an export `directory` with `datasets`, offline."""
    import datasets
    import huggingface_hub.constants

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    cache_directory = str(tmp_path / "cache")
    return lambda directory, config=None: datasets.load_dataset(
        str(directory), config, split="train", cache_dir=cache_directory
    )


@pytest.fixture
def run_command(db):
    """Return a function that runs a `mathvet` command in this process and returns its JSON report."""

    def call_json_command(*arguments):
        stdout = io.StringIO()
        call_command(*map(str, arguments), "--json", stdout=stdout, stderr=io.StringIO())
        return json.loads(stdout.getvalue())

    return call_json_command


@pytest.fixture
def model_server(db, monkeypatch):
    """A mock model server, registered as the site's model provider."""
    monkeypatch.setattr("review.llm.providers.client.INITIAL_BACKOFF_SECONDS", 0.01)
    with ModelServer() as running_server:
        save_provider("local", by=None, url=running_server.url, model="tiny", key=running_server.KEY, timeout=1)
        yield running_server
