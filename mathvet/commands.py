"""The base class of `mathvet` commands: automatic migration, `--json`, and errors without a traceback."""

import json
from collections.abc import Callable
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder

from mathvet.backups.site_lock import lock_site
from mathvet.backups.staging import resolve_staged_files
from mathvet.db.migration import migrate_if_needed
from mathvet.errors import UserError
from mathvet.jobs.actions import JobConflictError, create_job, wait_for_subject
from mathvet.jobs.models import Job
from mathvet.jobs.runner import run_job
from mathvet.system_errors import to_user_error

Report = dict[str, Any]


class Command(BaseCommand):
    """Subclasses implement `run_command`, which returns the report, and may override `format_report`."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--no-color",
        "--force-color",
    }
    needs_database = True
    needs_exclusive_access = False
    _last_progress_text = ""

    def run_command(self, **options: Any) -> Report:
        raise NotImplementedError

    def format_report(self, report: Report) -> str:
        return "\n".join(f"{name}: {value}" for name, value in report.items())

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
        return parser

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            with lock_site(exclusive=self.needs_exclusive_access):
                if self.needs_database:
                    resolve_staged_files()
                    migrate_if_needed()
                report = self._run_when_unblocked(options)
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=130) from None
        except Exception as error:
            if user_error := to_user_error(error):
                raise CommandError(str(user_error)) from error
            if isinstance(error, OSError):
                raise CommandError(str(error)) from error
            raise
        if text := json.dumps(report, cls=DjangoJSONEncoder) if options["json"] else self.format_report(report):
            self.stdout.write(text)

    def _run_when_unblocked(self, options: dict[str, Any]) -> Report:
        """Run the command. If another job holds the subject of its job, wait for that job and start again."""
        while True:
            try:
                return self.run_command(**options)
            except JobConflictError as conflict:
                self.stderr.write(f"Waiting for job {conflict.job.pk} ({conflict.job.title}) to end.", style_func=str)
                wait_for_subject(conflict.job)

    def run_job(self, function: Callable[..., Any], *, batch: Any = None, **arguments: Any) -> Any:
        """Run `function` as a job in this process, print its progress to stderr, and return its result."""
        return self.execute_job(create_job(function, by=None, batch=batch, **arguments))

    def execute_job(self, job: Job) -> Any:
        try:
            run_job(job.pk, on_progress=self._show_progress)
        finally:
            job.refresh_from_db()
            if job.state != Job.State.DONE and job.result is not None:
                self.stderr.write(f"Partial result: {json.dumps(job.result, ensure_ascii=False)}", style_func=str)
        if job.state != Job.State.DONE:
            raise UserError(job.error or f"The job is {job.state}.")
        return job.result

    def _show_progress(self, done: int, total: int) -> None:
        progress_text = f"{done / total:.0%}" if total else f"{done:,}"
        if progress_text != self._last_progress_text:
            self.stderr.write(progress_text, style_func=str, ending="\r" if self.stderr.isatty() else "\n")
        self._last_progress_text = progress_text
