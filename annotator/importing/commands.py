"""The base class of the commands `mathvet import` and `mathvet import_votes`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from annotator.importing.actions import discard_import, get_import, preview_import, preview_votes, start_import
from annotator.importing.jobs import fetch_dataset
from annotator.importing.models import Import
from annotator.importing.reports import format_report, is_rejected_rows_file, iter_rejected_lines
from mathvet.atomic_write import check_not_site_file
from mathvet.commands import Command, Report
from mathvet.errors import ConflictError, NotFoundError, UserError


class ImportCommand(Command):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--batch", required=True, metavar="NAME")
        parser.add_argument("--rejected", type=Path, metavar="FILE", help="write the rejected rows to this file")
        parser.add_argument("--encoding", default="", help="the file's encoding, if the one detected is wrong")
        parser.add_argument("--sheet", default="", help="the sheet of a workbook to read")
        parser.add_argument("--preview", action="store_true", help="show the first rows, and store nothing")
        parser.add_argument("--replace", type=int, metavar="ID", help="the import that this one corrects")

    def check_rejected_rows_path(self, path: Path | None, input_paths: Iterable[Path]) -> None:
        """Refuse a `--rejected` path that would replace anything but the rejected rows of an earlier import."""
        if path is None:
            return
        check_not_site_file(path)
        if path.is_dir() or not path.parent.is_dir():
            raise UserError(_("--rejected needs a file in a folder that exists, not %(path)s.") % {"path": path})
        if path.is_file() and (any(map(path.samefile, input_paths)) or not is_rejected_rows_file(path)):
            message = _("--rejected would replace %(path)s, which is an input or holds other data. Name a new file.")
            raise ConflictError(message % {"path": path})

    def run_import(self, run: Import, options: dict[str, Any], **import_options: Any) -> Report:
        read_options = {"encoding": options["encoding"], "sheet": options["sheet"], "replace": options["replace"]}
        if options["preview"]:
            return self._preview_import(run, read_options | import_options)
        try:
            report = self.execute_job(start_import(run, by=None, in_background=False, **read_options, **import_options))
            self._write_rejected_rows(run, options["rejected"])
        except UserError:
            if (run := get_import(run.pk)).report is None and not run.is_running:
                self._write_rejected_rows(run, options["rejected"])
                discard_import(run)
            raise
        return report

    def _preview_import(self, run: Import, options: dict[str, Any]) -> Report:
        try:
            if run.dataset:
                self.run_job(fetch_dataset, import_id=run.pk)
                run.refresh_from_db()
            if run.kind == Import.Kind.VOTES:
                return preview_votes(run, **options)
            return preview_import(run, **options).to_dict()
        finally:
            discard_import(run)

    def format_report(self, report: Report) -> str:
        if "imported" not in report:
            return "\n".join(_iter_preview_lines(report))
        return format_report(report) + "\n" + _("To undo it: mathvet undo_import %(id)d") % report

    def _write_rejected_rows(self, run: Import, path: Path | None) -> None:
        if path:
            with path.open("w", encoding="utf-8") as file:
                file.writelines(iter_rejected_lines(run))


def _iter_preview_lines(preview: Report) -> Iterator[str]:
    if mapping := preview.get("mapping"):
        yield " ".join(f"{field}={column}" for field, column in mapping.items() if column)
    yield from preview["notes"]
    for rater in preview.get("raters", ()):
        yield f"{rater['name']} → {rater['account']} ({_('New account') if rater['is_new'] else _('Existing account')})"
    for item in preview.get("items", ()):
        yield format_preview_row(item["line"], item["id"] or "", item)
    for vote in preview.get("votes", ()):
        labels = ", ".join(str(value) for value in vote["labels"].values() if value is not None)
        yield format_preview_row(vote["line"], f"#{vote['item']['row']} {vote['rater']}: {labels}", vote["item"])
    yield from (_("Line %(line)d: %(reason)s") % row for row in preview["rejections"])
    yield _("This is a preview. Nothing was stored.")


def format_preview_row(line: int, title: str, item: dict[str, Any]) -> str:
    """Return `title` and the start of each text of `item`, without control characters."""
    lines = [_("Line %(line)d: %(reason)s") % {"line": line, "reason": title}]
    lines += (
        f"  {field}: {text[:160]}" for field in ("question", "answer", "reference_answer") if (text := item.get(field))
    )
    return "\n".join("".join(character if character.isprintable() else " " for character in line) for line in lines)


def require_existing_path(name: str) -> Path:
    if not Path(name).exists():
        raise NotFoundError(
            _("There is no file called %(name)s. For a Hugging Face dataset, write hf:NAME.") % {"name": name}
        )
    return Path(name)
