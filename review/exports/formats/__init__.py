"""Each format is a lazily imported module that defines `write_output(reader, path)`."""

from typing import NamedTuple

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _


class ExportFormat(NamedTuple):
    name: str
    title: str
    module_name: str  # a module in this package
    suffix: str  # file extension of the download
    explanation: Promise
    requires_tasks: bool = False

    @property
    def is_directory(self) -> bool:
        return self.suffix == ".zip"


FORMATS = {
    format.name: format
    for format in (
        ExportFormat(
            "hf",
            "Hugging Face",
            "dataset",
            ".zip",
            _("A dataset to train on: clean and rejected items, fixes, votes and tasks, with a card."),
        ),
        ExportFormat(
            "jsonl",
            "JSON Lines",
            "json_lines",
            ".jsonl",
            _("Every item with its verdict, votes, accepted fix and source row. The verdicts can be imported again."),
        ),
        ExportFormat(
            "xlsx",
            "Excel",
            "workbook",
            ".xlsx",
            _("A sheet of items and a sheet of votes. Text stays text, so 007 is not turned into 7."),
        ),
        ExportFormat("csv", "CSV", "delimited", ".csv", _("One plain table of items, for any spreadsheet.")),
        ExportFormat(
            "mathdebugger",
            "MathDebugger",
            "mathdebugger",
            ".zip",
            _("The files of that benchmark's four tasks, from the items that have a verdict."),
        ),
        ExportFormat(
            "harbor",
            "Harbor",
            "harbor",
            ".parquet",
            _("The tasks, with their accepted fixes, as one parquet file. Untouched ones keep their bytes."),
            requires_tasks=True,
        ),
    )
}
