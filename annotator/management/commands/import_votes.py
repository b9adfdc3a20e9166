from typing import Any

from django.core.management.base import CommandParser

from annotator.importing.actions import create_draft_import
from annotator.importing.commands import ImportCommand, require_existing_path
from annotator.importing.models import Import
from annotator.taxonomy import SIDES
from mathvet.commands import Report


class Command(ImportCommand):
    help = "Import votes that were made elsewhere: a table of item, rater and labels."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE")
        super().add_arguments(parser)
        parser.add_argument(
            "--match",
            choices=["id", "row", "index"],
            help="what the item column holds: the item's id (the default, if items have ids), its row in the batch, "
            "or its position in the imported file",
        )
        parser.add_argument("--side", choices=list(SIDES), help="what a single label column judges")

    def run_command(self, **options: Any) -> Report:
        paths = [require_existing_path(options["file"])]
        self.check_rejected_rows_path(options["rejected"], paths)
        import_run = create_draft_import(options["batch"], by=None, kind=Import.Kind.VOTES, paths=paths)
        return self.run_import(import_run, options, match=options["match"] or "", side=options["side"] or "")
