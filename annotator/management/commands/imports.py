from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from annotator.batches.access import get_batch
from annotator.importing.records import describe_import, iter_row_records
from mathvet import commands


class Command(commands.Command):
    help = "List a batch's finished imports. With --json, each has its files' schemas and mappings."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--batch", required=True, metavar="NAME")
        parser.add_argument("--rows", action="store_true", help="also list what became of each row of each file")

    def run_command(self, **options: Any) -> commands.Report:
        runs = get_batch(None, options["batch"]).imports.filter(report__isnull=False).prefetch_related("files")
        return {
            "imports": [
                describe_import(run) | ({"rows": list(iter_row_records(run))} if options["rows"] else {})
                for run in runs.order_by("pk")
            ]
        }

    def format_report(self, report: commands.Report) -> str:
        lines = []
        for run in report["imports"]:
            state = _("Undone") if run["undone_at"] else f"{run['report']['imported']} {run['kind']}"
            lines.append(f"{run['id']}\t{run['created_at']:%Y-%m-%d %H:%M %Z}\t{state}\t{run['name']}")
            lines += (
                "\t" + "\t".join(str(value) for value in row.values() if value is not None)
                for row in run.get("rows", ())
            )
        return "\n".join(lines)
