from typing import Any

from django.core.management.base import CommandParser

from annotator.batches.access import get_batch
from mathvet import commands
from sandbox.verifiers.generation.actions import start_task_generation
from sandbox.verifiers.tasks.models import Task


class Command(commands.Command):
    help = "Give each row that has a reference and no task a Harbor task, and audit it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--batch", required=True, metavar="NAME")
        parser.add_argument("--equivalent", action="store_true", help="also accept equivalent math")

    def run_command(self, **options: Any) -> commands.Report:
        batch = get_batch(None, options["batch"])
        return self.execute_job(start_task_generation(batch, None, equivalent=options["equivalent"]))

    def format_report(self, report: commands.Report) -> str:
        counts = report.get("counts", {})
        lines = [f"Tasks created: {report['created_count']:,}", f"Rows skipped: {report['skipped_count']:,}"]
        return "\n".join(lines + [f"{state}: {counts[state]:,}" for state in Task.State.values if counts.get(state)])
