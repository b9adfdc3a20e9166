from contextlib import closing
from typing import Any

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from mathvet.commands import Command as BaseCommand
from mathvet.commands import Report
from mathvet.errors import UserError
from mathvet.math import math_process
from sandbox.runners import RUNNER_FACTORIES, Limits, list_allowed_runners
from sandbox.runners.base import convert_errors
from sandbox.self_test import check_runner


class Command(BaseCommand):
    help = "Say which sandbox runners work, and how to mend those that do not."
    needs_database = False

    def handle(self, *args: Any, **options: Any) -> None:
        super().handle(*args, **options)
        if self.active_runner is None:
            raise CommandError(_("No sandbox works here, so verifiers and programs cannot be run."))
        if self.math_error:
            raise CommandError(self.math_error)

    def run_command(self, **options: Any) -> Report:
        limits, allowed_names = Limits.from_environment(), list_allowed_runners()
        runners: dict[str, dict[str, Any]] = {}
        selected = None  # Jobs take the first allowed runner that starts, even if its runs then fail.
        for name in RUNNER_FACTORIES:
            is_candidate = selected is None and name in allowed_names
            runners[name] = _check_runner(name, limits, run_self_test=is_candidate)
            if is_candidate and runners[name]["starts"]:
                selected = name
        self.active_runner = selected if selected and runners[selected]["works"] else None
        self.math_error = _get_math_error()
        return {"runner": self.active_runner, "runners": runners, "math_error": self.math_error, "limits": vars(limits)}

    def format_report(self, report: Report) -> str:
        lines = []
        for name, state in report["runners"].items():
            if name == report["runner"]:
                line = _("%(name)s works and is in use. %(detail)s")
            else:
                line = _("%(name)s works. %(detail)s") if state["works"] else _("%(name)s does not work. %(detail)s")
            lines.append(line % {"name": name, "detail": state["detail"]})
        limits = _(
            "A run may take %(seconds)d s a step, %(memory_mb)d MiB of memory, %(processes)d processes, "
            "%(disk_mb)d MiB of disk and %(output_mb)d MiB of output."
        )
        return "\n".join([*lines, limits % report["limits"]])


def _check_runner(name: str, limits: Limits, run_self_test: bool) -> dict[str, Any]:
    starts = False
    try:
        with convert_errors(name), closing(RUNNER_FACTORIES[name](limits)) as runner:
            starts = True
            if run_self_test:
                check_runner(runner)
            return {"starts": True, "works": True, "detail": runner.get_description()}
    except UserError as error:
        return {"starts": starts, "works": False, "detail": str(error)}


def _get_math_error() -> str | None:
    try:
        math_process.check_worker()
    except UserError as error:
        return str(error)
    return None
