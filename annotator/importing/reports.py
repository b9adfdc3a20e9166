"""Stores and formats an import's report: its counts, its notes and its rejected rows."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from annotator.importing.models import Import, RejectedRow
from annotator.importing.readers import Rejection, Row
from annotator.importing.readers.rows import MAX_ROW_SIZE
from mathvet.db.bulk import escape_optional_text, insert_rows
from mathvet.errors import UserError
from mathvet.translation import gettext as _

MAX_REJECTED_TEXT_LENGTH = 64 * 1024


def store_rejections(run: Import, rejections: Iterable[Rejection], file: str = "") -> None:
    rows = [
        (line, _to_storable_text(reason), _to_storable_text(_truncate_text(text.rstrip("\r\n"))))
        for line, reason, text in rejections
    ]
    if rows:
        insert_rows(RejectedRow, ["line", "reason", "text"], rows, run_id=run.pk, file=file)


def _truncate_text(text: str) -> str:
    return text if len(text) <= MAX_REJECTED_TEXT_LENGTH else text[:MAX_REJECTED_TEXT_LENGTH] + "…"


def _to_storable_text(text: str) -> str | None:
    return escape_optional_text(text.encode(errors="backslashreplace").decode())


def build_empty_import_error(run: Import) -> UserError:
    if rejections := run.list_rejections(1):
        return UserError(_("No row could be imported. Line %(line)d: %(reason)s") % rejections[0])
    return UserError(_("The file has no rows."))


def iter_rejected_lines(run: Import) -> Iterator[str]:
    """Yield the rejected rows of `run` as JSON Lines, so that no spreadsheet evaluates or alters their content."""
    for row in run.rejected_rows.order_by("pk").iterator(100):
        entry = {"file": row.file or run.name, "line": row.line, "reason": row.reason, "row": row.text}
        yield json.dumps(entry, ensure_ascii=False) + "\n"


def is_rejected_rows_file(path: Path) -> bool:
    """Return whether each line of the file at `path` is one that `iter_rejected_lines` yields."""
    with path.open("rb") as file:
        try:
            lines = iter(lambda: file.readline(8 * MAX_ROW_SIZE), b"")
            return all(json.loads(line).keys() == {"file", "line", "reason", "row"} for line in lines)
        except ValueError, AttributeError, RecursionError:
            return False


def format_report(report: dict[str, Any]) -> str:
    lines = [_("Imported: %(imported)d. Duplicates: %(duplicates)d. Rejected: %(rejected)d.") % report]
    if mapping := report.get("mapping"):
        lines.append(" ".join(f"{field}={column}" for field, column in mapping.items() if column))
    lines += report["notes"]
    for row in report["rejections"][:20]:
        lines.append(f"{row['file']} {_('Line %(line)d: %(reason)s') % row}".lstrip())
    if report["rejected"] > 20:
        lines.append(_("Pass --rejected FILE to get all the rejected rows."))
    return "\n".join(lines)


def build_no_rows_error(first_rows: list[Row | Rejection]) -> UserError:
    if first_rows and isinstance(first_rows[0], Rejection):
        message = _("No row of the file can be read. Line %(line)d: %(reason)s")
        return UserError(message % {"line": first_rows[0].line, "reason": first_rows[0].reason})
    return UserError(_("The file has no rows."))
