"""The WSGI servers. Each factory binds the port immediately, to fail early, and returns the function that serves."""

import gc
import socket
import sys
from collections.abc import Callable
from typing import Any

from django.core.wsgi import get_wsgi_application
from django.urls import reverse
lazy import waitress
lazy from gunicorn.app.base import BaseApplication

from mathvet.web.request_limits import MAX_BODY_BYTES, MAX_REQUEST_LINE_BYTES, limit_requests

THREAD_COUNT = 8


def _load_application() -> Any:
    """Return the WSGI application with all views imported, and its objects excluded from garbage collection."""
    application = limit_requests(get_wsgi_application())
    reverse("home")
    gc.freeze()
    return application


def create_single_process_server(host: str, port: int) -> Callable[[], None]:
    # A request releases the GIL at every query, and by default waits 5 ms to reacquire it from a job.
    sys.setswitchinterval(0.001)
    return waitress.create_server(
        _load_application(),
        host=host,
        port=port,
        threads=THREAD_COUNT,
        connection_limit=1000,
        asyncore_use_poll=True,
        max_request_body_size=MAX_BODY_BYTES,
        clear_untrusted_proxy_headers=False,
    ).run


def create_multiprocess_server(host: str, port: int, process_count: int) -> Callable[[], None]:
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    settings = {
        "bind": f"fd://{listener.detach()}",
        "workers": process_count,
        "threads": THREAD_COUNT,
        "limit_request_line": MAX_REQUEST_LINE_BYTES,
        "keepalive": 75,
        "graceful_timeout": 5,
        "loglevel": "warning",
        "control_socket_disable": True,
    }

    class Server(BaseApplication):
        def load_config(self) -> None:
            for name, value in settings.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            return _load_application()

    return Server().run
