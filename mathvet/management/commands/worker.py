import os
import signal
from typing import Any, NoReturn

from django.conf import settings
from django.core.management.base import CommandParser
from django.db import connection

from mathvet import commands
from mathvet.db.migration import wait_until_migrated
from mathvet.errors import UserError
from mathvet.jobs import workers
from mathvet.jobs.models import Queue


class Command(commands.Command):
    help = "Take jobs from the broker at CELERY_BROKER_URL."
    needs_database = False  # a worker never migrates

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--queues", nargs="+", choices=Queue.values, default=Queue.values, help="sandbox and probes run tasks' code"
        )

    def run_command(self, **options: Any) -> NoReturn:
        if settings.JOBS_IN_PROCESS:
            raise UserError(
                "Set CELERY_BROKER_URL, here and for the server. Without it the server does the jobs itself."
            )
        wait_until_migrated()
        self.stderr.write(f"Taking jobs from: {', '.join(options['queues'])}", style_func=str)
        connection.close()
        # Another worker resumes the jobs, so there is no reason to wait for them.
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, lambda *_: os._exit(0))
        workers.run_worker(options["queues"])
        os._exit(1)
