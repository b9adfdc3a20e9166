"""Parses a Dockerfile with dockerfile-parse, as Harbor does, and reduces BuildKit's syntax to the classic builder's."""

import hashlib
import io
import json
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

lazy from dockerfile_parse import DockerfileParser

from mathvet.translation import gettext as _
from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.packages import Packages, is_uv_setup, parse_installed_packages
from sandbox.runners.shell import parse_script

_MAX_DOCKERFILE_LENGTH, _MAX_LINE_LENGTH, _MAX_HEREDOC_COUNT = 100_000, 5000, 50
# A quoted string is matched first, so that `<<` inside one is skipped.
_HEREDOC = re.compile(
    r"""'[^']*+'|"[^"]*+"|(?<!\S)\d?<<(?P<dash>-?)(?P<quote>['"]?)(?P<name>[A-Za-z_][\w.-]*+)(?P=quote)"""
)
_FLAGS = re.compile(r"(?:--\S++\s++)*+")
# Flags that do not change the image: caches, and modes or owners, since every copied file is executable and root's.
_REDUNDANT_FLAG = re.compile(r"--mount=(?:\S*,)?type=cache(?:,\S*)?|--link(?:=\w+)?|--chmod=\S+|--network=default")
_CLEANUP_COMMAND = re.compile(r"set -\w+( pipefail)?|true|rm -\w+( /(var/lib/apt|var/cache|root/\.cache)\S*)+")


@dataclass(frozen=True)
class Instruction:
    keyword: str
    argument: str  # for RUN, a script that may span lines
    inline_files: tuple[tuple[str, bytes], ...] = ()  # the here-documents of a COPY, as files of the build context

    def __str__(self) -> str:
        if self.keyword == "RUN" and "\n" in self.argument:
            escaped_script = self.argument.replace("\\", "\\\\").replace("\n", "\\n")
            return f'RUN eval "$(printf %b {shlex.quote(escaped_script)})"'
        return f"{self.keyword} {self.argument}"

    @cached_property
    def script(self) -> str:
        """The argument in shell form, even if it is written as a JSON array."""
        with suppress(ValueError, TypeError, RecursionError):
            if self.argument.startswith("["):
                return shlex.join(json.loads(self.argument))
        return self.argument

    @cached_property
    def effects(self) -> RunEffects:
        script = parse_script(self.script.encode(errors="replace"))
        packages, other_commands = Packages(), []
        for index, command in enumerate(script.commands):
            if (installed := parse_installed_packages(command.words)) is not None:
                packages |= installed
            elif not (_CLEANUP_COMMAND.fullmatch(str(command)) or is_uv_setup(script.commands, index)):
                other_commands.append(command.words)
        return RunEffects(packages, other_commands, script.writes_files)


@dataclass(frozen=True)
class RunEffects:
    packages: Packages
    other_commands: list[tuple[str, ...]]  # those that do more than install packages
    writes_files: bool


@lru_cache(maxsize=32)
def parse_instructions(dockerfile: str) -> tuple[Instruction, ...]:
    lines, instructions = dockerfile.replace("\r\n", "\n").split("\n"), []
    if len(dockerfile) <= _MAX_DOCKERFILE_LENGTH and max(map(len, lines)) <= _MAX_LINE_LENGTH:
        # dockerfile-parse reads the body of a here-document as instructions, so parsing restarts after each one.
        for _restart in range(_MAX_HEREDOC_COUNT):
            for entry in DockerfileParser(fileobj=io.BytesIO("\n".join(lines).encode(errors="replace"))).structure:
                keyword, argument = entry["instruction"], entry["value"]
                if keyword in ("RUN", "COPY", "ADD"):
                    argument = _remove_redundant_flags(keyword, argument)
                    if markers := [match for match in _HEREDOC.finditer(argument) if match["name"]]:
                        del lines[: entry["endline"] + 1]
                        bodies = [_pop_heredoc(lines, marker) for marker in markers]
                        instructions.append(_inline_heredocs(keyword, argument, markers, bodies))
                        break
                if keyword != "COMMENT":
                    instructions.append(Instruction(keyword, argument))
            else:
                return tuple(instructions)
    raise UnsupportedTaskError(_("The Dockerfile is too large to analyze."))


def _remove_redundant_flags(keyword: str, argument: str) -> str:
    command = _FLAGS.sub("", argument, count=1)
    flags = [flag for flag in argument.removesuffix(command).split() if not _REDUNDANT_FLAG.fullmatch(flag)]
    if keyword == "RUN" and flags:
        raise _build_buildkit_error(keyword, argument)
    return " ".join([*flags, command])


def _pop_heredoc(lines: list[str], marker: re.Match[str]) -> str:
    """Remove the here-document that `marker` opens from the start of `lines`, and return its body."""
    stripped_lines = [line.lstrip("\t") for line in lines] if marker["dash"] else list(lines)
    if marker["name"] not in stripped_lines:
        message = _("The Dockerfile's here-document %(name)s is not terminated.")
        raise UnsupportedTaskError(message % {"name": marker["name"][:80]})
    line_count = stripped_lines.index(marker["name"])
    del lines[: line_count + 1]
    return "".join(f"{line}\n" for line in stripped_lines[:line_count])


def _inline_heredocs(keyword: str, argument: str, markers: list[re.Match[str]], bodies: list[str]) -> Instruction:
    heredocs = list(zip(markers, bodies, strict=True))
    if keyword == "RUN":
        if argument != markers[0][0]:
            return Instruction(
                "RUN", f"{argument}\n" + "".join(f"{body}{marker['name']}\n" for marker, body in heredocs)
            )
        shebang, name = bodies[0].partition("\n")[0], markers[0]["name"]
        if shebang.startswith("#!"):
            return Instruction("RUN", f"{shebang[2:]} /dev/fd/3 3<<'{name}'\n{bodies[0]}{name}\n")
        return Instruction("RUN", bodies[0] or "true")
    files = {}
    for marker, body in heredocs:
        if not marker["quote"] and re.search(r"[$\\]", body):  # BuildKit would expand build variables.
            raise _build_buildkit_error(keyword, argument)
        content = body.encode(errors="replace")
        path = f"heredoc-{hashlib.sha256(content).hexdigest()[:16]}/{marker['name']}"
        files[path], argument = content, argument.replace(marker[0], path, 1)
    return Instruction("COPY", argument, tuple(files.items()))


def _build_buildkit_error(keyword: str, argument: str) -> UnsupportedTaskError:
    return UnsupportedTaskError(
        _("“%(line)s” in the Dockerfile needs BuildKit.") % {"line": f"{keyword} {argument}"[:80]}
    )
