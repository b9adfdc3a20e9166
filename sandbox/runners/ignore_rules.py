"""Applies `.harborignore` files, which keep files of tests/ and solution/ out of a run."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

lazy from pathspec import GitIgnoreSpec

from mathvet.translation import gettext as _
from sandbox.runners.errors import UnsupportedTaskError

_IGNORE_FILENAME = ".harborignore"
_MAX_PATTERN_COUNT, _MAX_WILDCARD_COUNT = 500, 3  # Matching time is exponential in a pattern's wildcards.


def select_uploaded_files(files: Mapping[str, bytes], directory: str) -> dict[str, bytes]:
    """Return the files under `directory` that Harbor uploads, by their absolute path in the sandbox."""
    selected = {name: content for name, content in files.items() if name.startswith(f"{directory}/")}
    rules = {
        posixpath.dirname(name): _parse_rules(name, selected.pop(name))
        for name in list(selected)
        if posixpath.basename(name) == _IGNORE_FILENAME
    }
    return {f"/{name}": content for name, content in selected.items() if not (rules and _is_ignored(name, rules))}


def _parse_rules(name: str, content: bytes) -> GitIgnoreSpec:
    try:
        patterns = [line for line in content.decode().splitlines() if line and not line.startswith("#")]
        if len(patterns) > _MAX_PATTERN_COUNT or any(
            len(re.findall(r"\*+", pattern)) > _MAX_WILDCARD_COUNT for pattern in patterns
        ):
            raise ValueError(name)
        return GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.PatternError) as error:
        raise UnsupportedTaskError(_("%(name)s has invalid or too complex patterns.") % {"name": name}) from error


def _is_ignored(name: str, rules: Mapping[str, GitIgnoreSpec]) -> bool:
    """As in Git, the innermost matching rule decides, and nothing under an ignored directory is included again."""
    directories = [f"{parent}/" for parent in reversed(PurePosixPath(name).parents[:-1])]
    for depth, path in enumerate([*directories[1:], name], start=1):
        is_ignored = False
        for directory in directories[:depth]:
            if (spec := rules.get(directory[:-1])) is not None:
                match = spec.check_file(path.removeprefix(directory)).include
                is_ignored = is_ignored if match is None else match
        if is_ignored:
            return True
    return False
