import gc
import os
import sys

import django
from django.core.management import execute_from_command_line, get_commands, load_command_class

lazy from mathvet.db.migration import PROJECT_APPS

# Imports and exports allocate millions of short-lived objects. At the default threshold of 700, garbage collection
# takes 10% of the run time.
_GC_THRESHOLD = 50_000


def main() -> None:
    # Overwrite the variable: a value exported for another Django project must not apply to this one.
    os.environ["DJANGO_SETTINGS_MODULE"] = "mathvet.settings"
    # Escape characters that the terminal cannot encode, so that printing the report does not fail.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(_GC_THRESHOLD)
    if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):
        print(_format_usage())
    else:
        execute_from_command_line(["mathvet", *sys.argv[1:]])


def _format_usage() -> str:
    """Return the help text for MathVet's commands. Django's help lists 50 more, some of which delete all data."""
    django.setup()
    lines = ["Usage: mathvet COMMAND [--help]", ""]
    for name, app in sorted(get_commands().items()):
        if app in PROJECT_APPS:
            first_sentence = load_command_class(app, name).help.partition(". ")[0]
            lines.append(f"  {name:<14}{first_sentence.rstrip('.')}")
    return "\n".join(lines)


if __name__ == "__main__":
    main()
