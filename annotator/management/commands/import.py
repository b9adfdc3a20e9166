from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from annotator.importing.actions import create_draft_import
from annotator.importing.commands import ImportCommand, require_existing_path
from annotator.importing.hub import DATASET_URL_PREFIX
from annotator.importing.mapping import MAPPING_FIELDS, parse_mapping
from mathvet.commands import Report
from mathvet.errors import UserError


class Command(ImportCommand):
    help = "Import a file or a Hugging Face dataset into a new batch, or add it to one that exists."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE", help="a table of rows, task bundles, or hf:OWNER/NAME")
        super().add_arguments(parser)
        parser.add_argument("--raters", type=int, metavar="N", help="votes per item in a new batch (default: 3)")
        parser.add_argument(
            "--map",
            action="append",
            default=[],
            metavar="FIELD=COLUMN",
            help=f"FIELD is one of {', '.join(MAPPING_FIELDS)}",
        )
        parser.add_argument(
            "--labels",
            choices=["final", "gold", "ignore"],
            help="take the file's labels as verdicts or as gold, or ignore them "
            "(default: final for a MathVet export, else ignore)",
        )
        parser.add_argument("--config", default="", help="the config of a Hugging Face dataset")
        parser.add_argument("--split", default="", help="the split of a Hugging Face dataset")

    def run_command(self, **options: Any) -> Report:
        mapping, names = parse_mapping(options["map"]), options["files"]
        source_options: dict[str, Any]
        if len(names) == 1 and DATASET_URL_PREFIX.match(names[0]):
            source_options = {"dataset": names[0], "config": options["config"], "split": options["split"]}
        elif options["config"] or options["split"]:
            raise UserError(_("--config and --split are for a Hugging Face dataset, written as hf:NAME."))
        else:
            source_options = {"paths": [require_existing_path(name) for name in names]}
        self.check_rejected_rows_path(options["rejected"], source_options.get("paths", []))
        import_run = create_draft_import(options["batch"], by=None, **source_options)
        return self.run_import(
            import_run, options, mapping=mapping, labels=options["labels"] or "", raters=options["raters"]
        )
