"""Writes the files of an ExportRequest. Shared by the export job and the command."""

from pathlib import Path
from typing import Any

from django.utils.module_loading import import_string

from mathvet.atomic_write import write_manifest
from mathvet.jobs.runner import ProgressCallback
from mathvet.jobs.snapshot import open_snapshot
from review.exports.export_request import ExportRequest
from review.exports.formats import FORMATS
from review.exports.reader import ExportReader


def write_export(export_request: ExportRequest, path: Path, report_progress: ProgressCallback) -> ExportReader:
    """Write the file or directory at `path`, and return the ExportReader that supplied the rows."""
    format = FORMATS[export_request.format]
    write_output = import_string(f"review.exports.formats.{format.module_name}.write_output")
    if format.is_directory:
        path.mkdir()
    with open_snapshot(report_progress) as report_outside_snapshot:
        reader = ExportReader(export_request, report_outside_snapshot)
        write_output(reader, path)
    if format.is_directory:
        write_manifest(path)
    return reader


def build_export_summary(reader: ExportReader) -> dict[str, Any]:
    return {"items": reader.done, "notes": reader.notes}
