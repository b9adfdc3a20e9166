from typing import Any

from django.core.management.base import CommandParser
from django.utils.translation import gettext as _

from annotator.importing.actions import get_import, start_undo
from mathvet import commands


class Command(commands.Command):
    help = "Remove the items or votes of an import, unless someone's work depends on them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("import_id", type=int, metavar="ID", help="as `mathvet imports` lists it")

    def run_command(self, **options: Any) -> commands.Report:
        return self.execute_job(start_undo(get_import(options["import_id"]), by=None, in_background=False))

    def format_report(self, report: commands.Report) -> str:
        return _("Import %(id)d was undone. Rows removed: %(removed)d.") % report
