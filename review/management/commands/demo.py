from typing import Any

from django.core.management.base import CommandParser

from annotator.batches.models import Batch
from mathvet import commands
from mathvet.jobs.actions import start_job
from review.demo.actions import DEMO_BATCH_NAME, create_demo_batch, was_demo_created
from sandbox.evidence.jobs import gather_batch_evidence
from sandbox.verifiers.audit.jobs import audit_batch


class Command(commands.Command):
    help = "Add the demo batch, with simulated votes. Delete it in its settings."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--once", action="store_true", help="do nothing if this site has ever had the demo")

    def run_command(self, **options: Any) -> commands.Report:
        if options["once"] and (was_demo_created() or Batch.objects.filter(name=DEMO_BATCH_NAME).exists()):
            return {}
        batch = create_demo_batch()
        start_job(audit_batch, by=None, batch=batch)
        start_job(gather_batch_evidence, by=None, batch=batch, batch_id=batch.pk)
        return {"batch": batch.name, "items": batch.size}

    def format_report(self, report: commands.Report) -> str:
        return f"Added the batch “{report['batch']}”: {report['items']} items, with simulated votes." if report else ""
