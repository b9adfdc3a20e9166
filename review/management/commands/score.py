from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from annotator.batches.access import check_not_archived, get_batch
from annotator.importing.commands import format_preview_row
from mathvet import commands
from review.llm.scoring.actions import score_file
from review.llm.scoring.commands import ScoringCommand
from review.llm.scoring.previews import preview_predictions


class Command(ScoringCommand):
    help = "Score a file of a model's predictions against a batch's verdicts, and put it on the leaderboard."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path)
        parser.add_argument("--model", required=True, metavar="NAME", help="its name on the leaderboard")
        parser.add_argument(
            "--threshold", type=float, help="a score above it means correct (default: 0.5, or 50 of 100)"
        )
        parser.add_argument("--encoding", default="", help="the file's encoding, if it is not detected")
        parser.add_argument("--sheet", default="", help="the sheet of a workbook to read")
        parser.add_argument(
            "--preview", action="store_true", help="show the first rows and what they replace; store nothing"
        )

    def run_command(self, **options: Any) -> commands.Report:
        batch = get_batch(None, options["batch"])
        check_not_archived(batch)
        arguments = {name: options[name] for name in ("task", "model", "threshold", "encoding", "sheet")}
        if options["preview"]:
            return preview_predictions(batch, options["file"], by=None, **arguments)
        return self.run_job(score_file, batch=batch, path=str(options["file"].resolve()), **arguments)

    def format_report(self, report: commands.Report) -> str:
        if "predictions" not in report:
            return super().format_report(report)
        rows = (
            format_preview_row(row["line"], f"#{row['item']['row']} {row['label']}", row["item"])
            for row in report["predictions"]
        )
        replacement = [report["replaces"]["description"]] if report["replaces"] else []
        return "\n".join([*rows, *report["notes"], *replacement, _("This is a preview. Nothing was stored.")])
