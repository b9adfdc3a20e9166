from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from mathvet import commands
from mathvet.backups.restore import list_unreadable_secrets, restore_backup


class Command(commands.Command):
    help = "Bring a backup back, into SQLite or PostgreSQL. Stop the server and the workers first."
    needs_exclusive_access = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--overwrite", action="store_true", help="replace this site's data, after backing it up")

    def run_command(self, **options: Any) -> commands.Report:
        manifest, safety_backup_path = restore_backup(options["file"], overwrite=options["overwrite"])
        row_count = sum(table.rows for table in manifest.tables.values())
        return {
            "rows": row_count,
            "files": manifest.files,
            "made_at": manifest.made_at,
            "replaced": safety_backup_path and str(safety_backup_path),
            "unreadable_secrets": list_unreadable_secrets(),
        }

    def format_report(self, report: commands.Report) -> str:
        suffix = " What it replaced is in {replaced}" if report["replaced"] else ""
        if report["unreadable_secrets"]:
            suffix += (
                "\nThe backup's secrets were encrypted with another secret key. Enter them again: {names}. "
                "An endpoint's key goes under Endpoints, or in MATHVET_ENDPOINT_KEY for `mathvet endpoint NAME`. "
                "Or give this site the old one's MATHVET_SECRET_KEY or its file MATHVET_HOME/secret_key."
            )
        template = "Restored {rows:,} rows and {files:,} files from the backup of {made_at:.16}." + suffix
        return template.format(**report, names=", ".join(report["unreadable_secrets"]))
