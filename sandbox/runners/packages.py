"""Finds the packages that shell commands install. A run has no network, so the runner provides them in advance."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from mathvet.translation import gettext as _
from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.shell import Command, parse_script

CTRF_PLUGIN = "pytest-json-ctrf"
# These run the tests and do not compare answers, so an installed version substitutes for a pinned one.
_TOOLS = {"pytest", CTRF_PLUGIN, "pip", "setuptools", "wheel", "uv"}
_PIP = re.compile(r"(?:uv |python[\d.]* (?:-I )?-m )?pip[\d.]* (?:-\S+ )*+install ")
_OPTIONS_WITH_A_VALUE = {"-o", "-t", "-i", "--index-url", "--extra-index-url", "--trusted-host", "--timeout"}
_PIP_SOURCE_OPTIONS = {"-r", "--requirement", "-e", "--editable", "-c", "--constraint", "--target"}
_SYSTEM_PACKAGE = re.compile(r"[a-z0-9][\w.+:~=-]*")
_MAX_REQUIREMENT_LENGTH = 200
_NETWORK_PROGRAM = re.compile(rb"\b(?:apt|apk|yum|dnf|conda|np[mx]|cargo|gem|uvx?|git|curl|wget|pip[\d.]*+)\b")
_NETWORK_COMMAND = re.compile(
    r"(?:apt|apt-get|apk|yum|dnf|conda|npm|cargo|gem) (?:-\S+ )*+(?:update|install|add|ci)\b"
    r"|uvx |npx |uv (?:add|sync|tool|run|venv|init) |git clone |(?:curl|wget) .*?://(?!localhost|127\.)"
)
_UV_DOWNLOAD = re.compile(r"(?:curl|wget) (?:-\S* )*+https://astral\.sh/uv/(?:[\d.]+/)?install\.sh")
_UV_ACTIVATION = re.compile(r"(?:source|\.) (?:\$HOME|\$\{HOME\}|~|/root)/\.(?:local/bin|cargo)/env")


@dataclass(frozen=True)
class Packages:
    system: frozenset[str] = frozenset()  # Debian package names
    python: frozenset[Requirement] = frozenset()

    def __or__(self, other: Packages) -> Packages:
        return Packages(self.system | other.system, self.python | other.python)

    @property
    def python_names(self) -> list[str]:
        return sorted({canonicalize_name(requirement.name) for requirement in self.python})

    @property
    def pinned(self) -> list[Requirement]:
        """The requirements whose version can change a reward."""
        return [item for item in self.python if item.specifier and canonicalize_name(item.name) not in _TOOLS]


@dataclass(frozen=True)
class OfflineScript:
    source: bytes  # without the commands that install packages
    packages: Packages = Packages()


@lru_cache(maxsize=32)
def convert_to_offline(source: bytes, has_network: bool) -> OfflineScript:
    """Replace each installation in `source` with `true`, and `uvx pytest` with `pytest`. Raise UnsupportedTaskError if
    another command needs the network, or if Harbor would deny it to an installation (`has_network` is false).
    """
    if not _NETWORK_PROGRAM.search(source):
        return OfflineScript(source)
    packages, parts, offset, programs = Packages(), [], 0, set()
    commands = parse_script(source).commands
    for index, command in enumerate(commands):
        end, replacement = command.spans[-1][1], b"true"
        if uvx_call := _parse_uvx_call(command.words):
            installed, word_index = uvx_call
            end, replacement = command.spans[word_index][1], b"pytest"
        elif is_uv_setup(commands, index):
            installed = Packages()
        elif (parsed := parse_installed_packages(command.words)) is not None:
            installed = parsed
        elif _NETWORK_COMMAND.match(str(command)) or _PIP.match(str(command)):
            raise _build_network_error(command)
        else:
            programs.add(command.words[0])
            continue
        if not has_network and _NETWORK_COMMAND.match(str(command)):
            raise _build_network_error(command)
        packages |= installed
        parts += [source[offset : command.spans[0][0]], replacement]
        offset = end
    unused_downloaders = {"curl", "wget", "ca-certificates"} - programs
    return OfflineScript(
        b"".join([*parts, source[offset:]]), Packages(packages.system - unused_downloaders, packages.python)
    )


def is_uv_setup(commands: Sequence[Command], index: int) -> bool:
    """Return whether `commands[index]` downloads uv's installer, runs it, or adds uv to PATH."""
    command = commands[index]
    if command.words in (("sh",), ("bash",)) and command.is_piped and index:
        command = commands[index - 1]
    return bool(_UV_DOWNLOAD.fullmatch(str(command)) or _UV_ACTIVATION.fullmatch(str(command)))


def parse_installed_packages(words: Sequence[str]) -> Packages | None:
    """Return the packages that the apt or pip command `words` installs. Return None for any other command, or if a
    requirement is not a package name.
    """
    if words[0] in ("apt", "apt-get"):
        action, *names = _list_operands(words[1:]) or [""]
        if action in ("install", "update", "upgrade", "clean", "autoremove") and all(
            map(_SYSTEM_PACKAGE.fullmatch, names)
        ):
            return Packages(system=frozenset(name.partition("=")[0] for name in names))
    elif "install" in words and _PIP.match(" ".join(words)) and not _PIP_SOURCE_OPTIONS & set(words):
        return _parse_requirements(_list_operands(words[words.index("install") + 1 :]))
    return None


def _parse_uvx_call(words: Sequence[str]) -> tuple[Packages, int] | None:
    """If `words` runs pytest through uvx, return the packages that it requests and the index of the word `pytest`."""
    if words[0] != "uvx":
        return None
    requirements, arguments = [], enumerate(words[1:], start=1)
    for index, word in arguments:
        option, _separator, value = word.partition("=")
        if option in ("--with", "-w", "--from", "--python", "-p"):
            value = value or next(arguments, (0, ""))[1]
            if option not in ("--python", "-p"):
                requirements += re.split(r",(?=[A-Za-z])", value)
        elif re.fullmatch(r"pytest(?:(?:@|==)[\d.]+)?", word):
            packages = _parse_requirements([*requirements, word.replace("@", "==")])
            return (packages, index) if packages else None
        elif word not in ("-q", "--quiet"):
            break
    return None


def _parse_requirements(texts: Sequence[str]) -> Packages | None:
    if any(len(text) > _MAX_REQUIREMENT_LENGTH for text in texts):
        return None
    try:
        requirements = frozenset(map(Requirement, texts))
    except InvalidRequirement:
        return None
    return None if any(item.url or item.marker for item in requirements) else Packages(python=requirements)


def _list_operands(words: Sequence[str]) -> list[str]:
    return [
        word
        for previous, word in zip(["", *words], words, strict=False)
        if not word.startswith("-") and previous not in _OPTIONS_WITH_A_VALUE
    ]


def _build_network_error(command: Command) -> UnsupportedTaskError:
    return UnsupportedTaskError(_("The task needs the network for “%(command)s”.") % {"command": str(command)[:80]})
