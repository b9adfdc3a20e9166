import tempfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from annotator.batches.access import get_batch
from mathvet import commands
from mathvet.errors import UserError
from review.exports.actions import build_export_request, export_to_path
from review.exports.export_request import LICENCES, NO_LICENCE
from review.exports.formats import FORMATS
from review.exports.pushing import export_and_push_dataset


class Command(commands.Command):
    help = "Export one batch or several, with verdicts, votes and accepted fixes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--batch", action="append", required=True, metavar="NAME", help="repeat it for several")
        parser.add_argument("--format", choices=list(FORMATS), default="hf", help="default: hf")
        parser.add_argument("--out", type=Path, metavar="PATH", help="a folder for hf and mathdebugger, else a file")
        parser.add_argument("--licence", "--license", choices=list(LICENCES), default=NO_LICENCE, help="for the card")
        parser.add_argument("--push", metavar="OWNER/NAME", help="push to this Hub dataset, with the token in HF_TOKEN")
        parser.add_argument("--public", action="store_true", help="with --push: let everyone see the dataset")

    def run_command(self, **options: Any) -> commands.Report:
        output_path, repository = options["out"], options["push"]
        if not (output_path or repository):
            raise UserError("Say where the export goes: --out PATH, --push OWNER/NAME, or both.")
        if options["public"] and not repository:
            raise UserError("--public needs --push.")
        export_request = build_export_request(
            [get_batch(None, name) for name in options["batch"]], options["format"], options["licence"]
        )
        report = {"batches": [batch.name for batch in export_request.batches], "format": export_request.format}
        if not repository:
            return report | export_to_path(export_request, output_path, self._show_progress)
        with tempfile.TemporaryDirectory(dir=settings.MATHVET_HOME) as temporary_directory:
            output_directory = output_path or Path(temporary_directory, "dataset")
            summary = export_and_push_dataset(
                export_request, output_directory, repository, self._show_progress, public=options["public"]
            )
        return report | summary | ({} if output_path else {"path": None})

    def format_report(self, report: commands.Report) -> str:
        lines = [f"Exported {report['items']:,} items" + (f" to {report['path']}" if report["path"] else "")]
        if push_result := report.get("pushed"):
            lines.append(f"Pushed to {push_result['url']} ({'private' if push_result['private'] else 'public'})")
        return "\n".join([*lines, *report["notes"]])
