"""Emulates a Dockerfile, because bubblewrap builds no image. A task that needs a real build is unsupported."""

import importlib.metadata
import posixpath
import re
import shlex
import shutil
from dataclasses import dataclass, field
from functools import lru_cache
from string import Template

from mathvet.translation import gettext as _
from sandbox.runners.bubblewrap.layout import DEFAULT_VARIABLES, SYSTEM_PATH, is_writable
from sandbox.runners.dockerfile import Instruction, parse_instructions
from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.packages import CTRF_PLUGIN, Packages
from sandbox.runners.task import Files, Task

_SUPPORTED_IMAGE = re.compile(r"(?:--\S+ )*(?:\S*/)?(?:ubuntu|debian|python)(?:[-:@]\S*)?(?: as \S+)?", re.IGNORECASE)
_OFFICIAL_IMAGE = re.compile(r"(?:--\S+ )*(?:\S*library/|docker\.io/)?(?:ubuntu|debian|python)(?![\w/-])")
_UV_COPY = re.compile(r"--from=ghcr\.io/astral-sh/uv[:@]\S+(?: /uvx?)+ \S+")
# Root ignores permissions other than execution, and every file of a run is executable.
_PERMISSION_COMMAND = re.compile(
    r"chmod (?:-R )?(?:[0-7]?[1357][0-7]{2}|[ugoa]*\+[rwxX]+) .+|chown (?:-R )?root(?::root)? .+"
)
_IGNORED_KEYWORDS = {"CMD", "LABEL", "MAINTAINER", "EXPOSE", "STOPSIGNAL", "HEALTHCHECK"}
_PYTHON_ALIAS = re.compile(r"ln -sf? \S*/python3\S* \S*/python")
# Assumed to be installed: Python, base Linux packages, and tools used only by the agent's terminal or downloads.
_ASSUMED_PACKAGES = re.compile(
    r"python3?(\.\d+)?(-(pip|venv|dev|is-python3|minimal|full|setuptools|wheel))?|pip|setuptools|wheel"
    r"|coreutils|findutils|diffutils|ca-certificates|tzdata|tmux|asciinema|curl|wget|git|vim|nano"
)
_SYSTEM_PYTHON = re.compile(rb"/usr/(?:local/)?bin/py(?:thon|test)")


@dataclass
class Environment:
    workdir: str = "/"
    variables: dict[str, str] = field(default_factory=lambda: dict(DEFAULT_VARIABLES))
    directories: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)


def build_environment(task: Task) -> Environment:
    environment, packages = Environment(), task.required_packages
    instructions = parse_instructions(task.dockerfile)
    for index, instruction in enumerate(instructions):
        try:
            if instruction.keyword == "RUN":
                packages |= _apply_run(instruction, environment, task)
            elif instruction.keyword == "FROM":
                # The working directory of an unofficial image is unknown.
                has_workdir = task.workdir or any(other.keyword == "WORKDIR" for other in instructions)
                pattern = _SUPPORTED_IMAGE.fullmatch if has_workdir else _OFFICIAL_IMAGE.match
                if index or not pattern(instruction.argument):
                    raise ValueError(instruction.argument)
            else:
                _apply_instruction(instruction, environment, task.context)
        except ValueError as error:
            message = _("bubblewrap cannot follow “%(line)s” in the Dockerfile. Use the Docker runner.")
            raise UnsupportedTaskError(message % {"line": str(instruction)[:80]}) from error
    environment.workdir = posixpath.normpath(posixpath.join(environment.workdir, task.workdir or ""))
    for path in (environment.workdir, *environment.directories, *environment.files):
        if not is_writable(path):
            raise UnsupportedTaskError(
                _("bubblewrap cannot write to %(path)s. Use the Docker runner.") % {"path": path[:80]}
            )
    if missing_packages := _list_missing_packages(packages):
        message = _("The task needs packages that this machine lacks: %(names)s. Install them, or use Docker.")
        raise UnsupportedTaskError(message % {"names": ", ".join(missing_packages)})
    if CTRF_PLUGIN in packages.python_names:
        environment.variables["PYTEST_PLUGINS"] = "ctrf.main"
    if any(_SYSTEM_PYTHON.search(content) for name, content in task.files.items() if name.endswith(".sh")):
        raise UnsupportedTaskError(_("The task calls its image's Python by its full path. Use the Docker runner."))
    return environment


def _apply_run(instruction: Instruction, environment: Environment, task: Task) -> Packages:
    """Apply the RUN `instruction` and return the packages that it installs. Raise ValueError if it needs a build."""
    if instruction.effects.writes_files:
        raise ValueError(instruction.argument)
    for words in instruction.effects.other_commands:
        line = " ".join(words)
        if words[0] == "mkdir" and not re.search(r" -(?!p )|[{*`]", line):
            environment.directories += [_resolve_path(name, environment) for name in words[1:] if name != "-p"]
        elif not (_PYTHON_ALIAS.fullmatch(line) or (_PERMISSION_COMMAND.fullmatch(line) and not task.has_custom_user)):
            raise ValueError(line)
    return instruction.effects.packages


def _apply_instruction(instruction: Instruction, environment: Environment, context: Files) -> None:
    """Apply `instruction` to `environment`. Raise ValueError if it needs a real build."""
    match instruction.keyword, instruction.script:
        case "WORKDIR", directory:
            environment.workdir = _resolve_path(directory.strip("\"'"), environment)
            environment.directories.append(environment.workdir)
        case "ENV", assignments:
            _set_variables(shlex.split(assignments), environment)
        case "COPY", paths if _UV_COPY.fullmatch(paths):
            pass
        case "COPY", paths:
            *sources, target = shlex.split(paths)
            for source in sources:
                _copy_files(posixpath.normpath(source), target, environment, dict(instruction.inline_files) or context)
        case ("USER", "root") | ("ARG", "DEBIAN_FRONTEND=noninteractive"):
            pass
        case keyword, _ if keyword not in _IGNORED_KEYWORDS:
            raise ValueError(keyword)


def _expand_variables(text: str, environment: Environment) -> str:
    if "\0" in text:
        raise ValueError(text)
    template = Template(text)
    return template.substitute({name: environment.variables.get(name, "") for name in template.get_identifiers()})


def _resolve_path(text: str, environment: Environment) -> str:
    return posixpath.normpath(posixpath.join(environment.workdir, _expand_variables(text, environment)))


def _set_variables(words: list[str], environment: Environment) -> None:
    if words and "=" not in words[0]:
        words = [f"{words[0]}={' '.join(words[1:])}"]
    for word in words:
        name, value = _expand_variables(word, environment).split("=", 1)
        if not name or (name == "PATH" and DEFAULT_VARIABLES["PATH"] not in value):
            raise ValueError(word)
        environment.variables[name] = value


def _copy_files(source: str, target: str, environment: Environment, context: Files) -> None:
    destination = _resolve_path(target, environment)
    if source in context:
        is_directory = target.endswith(("/", ".")) or destination in (*environment.directories, "/tmp")
        copies = {posixpath.basename(source) if is_directory else "": context[source]}
    else:
        prefix = "" if source == "." else f"{source}/"
        copies = {name.removeprefix(prefix): data for name, data in context.items() if name.startswith(prefix)}
    if not copies or ".dockerignore" in context:
        raise ValueError(source)
    environment.files |= {posixpath.normpath(posixpath.join(destination, name)): data for name, data in copies.items()}


@lru_cache(maxsize=32)
def _list_missing_packages(packages: Packages) -> list[str]:
    return sorted(
        [name for name in packages.python_names if not _has_python_package(name)]
        + [
            str(requirement)
            for requirement in packages.pinned
            if (version := _get_installed_version(requirement.name)) and version not in requirement.specifier
        ]
        + [name for name in packages.system if not _has_system_package(name)]
    )


def _has_system_package(name: str) -> bool:
    if name.startswith("python3-"):
        return bool(_ASSUMED_PACKAGES.fullmatch(name)) or _has_python_package(name.removeprefix("python3-"))
    return bool(_ASSUMED_PACKAGES.fullmatch(name) or shutil.which(name, path=SYSTEM_PATH))


def _has_python_package(name: str) -> bool:
    if name in ("pip", "setuptools", "wheel", "uv"):
        return True
    # pytest plugin autoloading is disabled, so any other required plugin counts as missing.
    return bool(_get_installed_version(name)) and (name == CTRF_PLUGIN or not name.startswith("pytest-"))


def _get_installed_version(name: str) -> str | None:
    distribution = next(iter(importlib.metadata.distributions(name=name)), None) if name else None
    return distribution.version if distribution else None
