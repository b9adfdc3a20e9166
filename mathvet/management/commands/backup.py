from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from mathvet import commands
from mathvet.backups.backup import write_backup
from mathvet.db.migration import build_backup_path
from mathvet.errors import ConflictError


class Command(commands.Command):
    help = "Write the whole site to one file. People can go on working meanwhile."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", nargs="?", type=Path, help="by default, a new file in MATHVET_HOME/backups")
        parser.add_argument("--out", type=Path, metavar="FILE", help="another way to name the file")

    def run_command(self, **options: Any) -> commands.Report:
        output_path = (options["out"] or options["file"] or build_backup_path("backup", ".zip")).expanduser().resolve()
        if output_path.is_dir():
            output_path /= build_backup_path("backup", ".zip").name
        if output_path.exists():
            raise ConflictError(f"{output_path} exists. A backup never replaces a file: name a new one.")
        manifest = write_backup(output_path)
        row_count = sum(table.rows for table in manifest.tables.values())
        return {
            "path": str(output_path),
            "rows": row_count,
            "files": manifest.files,
            "bytes": output_path.stat().st_size,
        }

    def format_report(self, report: commands.Report) -> str:
        return "Wrote {rows:,} rows and {files:,} files to {path}".format(**report)
