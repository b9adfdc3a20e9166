"""Run a server in a subprocess and open authenticated browser pages on it."""

import contextlib
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection
from django.test import Client

MANAGE_COMMAND = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def get_database_url():
    """Return the URL of the test database, for use by a subprocess."""
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite":
        return f"sqlite:///{name}"
    return urlsplit(os.environ["DATABASE_URL"])._replace(path=f"/{name}").geturl()


class LiveServer:
    def __init__(self, *arguments, **environment):
        port = find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._command = [*MANAGE_COMMAND, "serve", "--port", str(port), *arguments]
        self._environment = os.environ | {"DATABASE_URL": get_database_url()} | environment

    def __enter__(self):
        self.process = subprocess.Popen(self._command, env=self._environment, stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                urllib.request.urlopen(f"{self.url}/healthz", timeout=30).close()
                return self
            time.sleep(0.05)
        self.__exit__()
        raise RuntimeError("The server did not start")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def use_browser(self, browser):
        """Open pages in `browser` within the block. Fail if a page threw an error or violated the content security
        policy.
        """
        self._browser, self._contexts, self._page_errors = browser, [], []
        try:
            yield
        finally:
            for context in self._contexts:
                context.close()
        assert self._page_errors == []

    def open_page(self, user, path="/", **options):
        context = self._browser.new_context(base_url=self.url, **{"viewport": {"width": 1280, "height": 800}} | options)
        self._contexts.append(context)
        if user:
            self.sign_in(context, user)
        page = context.new_page()
        page.on("pageerror", lambda error: self._page_errors.append(str(error)))
        page.on(
            "console",
            lambda message: "Content Security Policy" in message.text and self._page_errors.append(message.text),
        )
        page.goto(path)
        return page

    def sign_in(self, context, user):
        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        name = settings.SESSION_COOKIE_NAME
        context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": self.url}])


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def press_keys_and_wait(page, *keys):
    """Press `keys` and wait until the content of `#desk` is replaced."""
    previous_element = page.query_selector("#desk > *")
    press_keys(page, *keys)
    previous_element.wait_for_element_state("hidden")


def hold_requests(page, url_pattern):
    """Intercept requests that match `url_pattern`. Return the list that collects their pending routes."""
    routes = []
    page.route(url_pattern, lambda route: routes.append(route))
    return routes


def pop_request(page, routes):
    """Wait up to 5 s for a pending route in `routes`, then remove and return it."""
    for _ in range(250):
        if routes:
            return routes.pop(0)
        page.wait_for_timeout(20)
    raise AssertionError("No request was sent within 5 s")


def drop_response(route):
    """A handler for `page.route`: the server processes the request, and the page receives a network error."""
    route.fetch()
    route.abort()


def wait_for_repeat_window(page):
    """Wait until forms.js accepts the shortcut of the last action again."""
    page.wait_for_timeout(750)


def wait_until(condition, timeout_seconds=90):
    """Poll `condition` until it returns a truthy value, and return that value. Fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition was not met before the timeout"
        time.sleep(0.03)
    return result
