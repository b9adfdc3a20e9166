from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from mathvet import commands
from mathvet.accounts.actions import add_user, create_password_link, create_token
from mathvet.roles import Role


class Command(commands.Command):
    help = "Add a person, and print their API token and a link at which they set their password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", choices=Role.values, default=Role.ANNOTATOR.value)

    def run_command(self, **options: Any) -> commands.Report:
        user = add_user(options["name"], options["role"])
        site_url = settings.MATHVET_URL or "http://127.0.0.1:8000"
        return {
            "name": user.username,
            "role": user.role,
            "token": create_token(user, "adduser"),
            "password_link": site_url + create_password_link(user, by=None),
        }
