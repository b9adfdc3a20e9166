import os
from typing import Any

from django.core.management.base import CommandParser

from mathvet import commands
from review.llm.providers.actions import PROVIDER_FIELDS, save_provider

_PUBLIC_SETTINGS = [name for name in PROVIDER_FIELDS if name != "key"]


class Command(commands.Command):
    help = "Add an OpenAI-compatible endpoint, or change one. Its key is read from MATHVET_ENDPOINT_KEY."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--url", help="such as http://localhost:11434/v1")
        parser.add_argument("--model", help="as the server names it")
        parser.add_argument("--at-once", type=int, metavar="N", help="concurrent requests (4)")
        parser.add_argument("--per-minute", type=int, metavar="N", help="requests a minute (no limit)")
        parser.add_argument("--max-tokens", type=int, metavar="N", help="most tokens in a reply (2048)")
        parser.add_argument("--timeout", type=int, metavar="SECONDS", help="to wait for a reply (300)")
        parser.add_argument("--temperature", type=float, help="(0)")

    def run_command(self, **options: Any) -> commands.Report:
        overrides = {name: options[name] for name in _PUBLIC_SETTINGS if options[name] is not None}
        provider = save_provider(by=None, key=os.environ.get("MATHVET_ENDPOINT_KEY", "").strip(), **overrides)
        return {name: getattr(provider, name) for name in _PUBLIC_SETTINGS}
