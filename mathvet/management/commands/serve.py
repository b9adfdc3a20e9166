import contextlib
import os
import signal
import sys
import threading
from typing import Any, NoReturn

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandParser
from django.db import connection
from django.urls import reverse

from mathvet import commands
from mathvet.accounts.actions import add_user, create_password_link
from mathvet.accounts.models import User
from mathvet.errors import UserError
from mathvet.jobs import workers
from mathvet.jobs.models import Queue
from mathvet.roles import Role
from mathvet.web import servers


class Command(commands.Command):
    help = "Serve MathVet. With no CELERY_BROKER_URL, jobs run in this process too."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 opens the site to your network")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--processes", type=int, default=1, metavar="N", help="more than 1 needs a broker")
        parser.add_argument("--demo", action="store_true", help="add the demo batch to a new site")

    def run_command(self, **options: Any) -> NoReturn:
        host, port, process_count = options["host"], options["port"], options["processes"]
        if host not in ("127.0.0.1", "localhost", "::1") and not settings.MATHVET_URL:
            settings.ALLOWED_HOSTS = ["*"]  # clients may use any of the machine's host names
        if process_count > 1 and settings.JOBS_IN_PROCESS:
            raise UserError(
                "Several processes need a broker and a worker. Set CELERY_BROKER_URL, or leave out --processes."
            )
        try:
            run_server = (
                servers.create_multiprocess_server(host, port, process_count)
                if process_count > 1
                else servers.create_single_process_server(host, port)
            )
        except (OSError, ValueError, OverflowError) as error:
            raise UserError(f"Cannot listen on {host}:{port}: {error}. Choose another with --host or --port.") from None
        if options["demo"]:
            call_command("demo", "--once", stdout=self.stderr)
        if settings.JOBS_IN_PROCESS:
            threading.Thread(target=workers.run_worker, args=(Queue.values,), name="worker", daemon=True).start()
        self._print_startup_message(
            settings.MATHVET_URL or f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"
        )
        connection.close()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        with contextlib.suppress(KeyboardInterrupt):
            run_server()
        # Jobs resume after a restart, so there is no reason to wait for their threads.
        os._exit(0)

    def _print_startup_message(self, site_url: str) -> None:
        self.stdout.write(f"MathVet is at {site_url}{reverse('home')} and keeps its data in {settings.MATHVET_HOME}")
        admins = list(User.objects.filter(role=Role.ADMIN, is_active=True).order_by("id"))
        if not any(admin.has_usable_password() for admin in admins):
            is_name_taken = User.objects.filter(username__iexact="admin").exists()
            admin = admins[0] if admins else add_user("site-admin" if is_name_taken else "admin", Role.ADMIN)
            link = site_url + create_password_link(admin, by=None)
            self.stdout.write(f"\nTo sign in as {admin.username}, open this link and choose a password:\n\n  {link}\n")
        self.stdout.flush()
