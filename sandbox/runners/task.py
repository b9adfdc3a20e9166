"""Parses a task's sandbox requirements from its files, and rejects those that no runner supports."""

import json
import math
import posixpath
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from mathvet.translation import gettext as _
from sandbox.runners.artifacts import Artifact
from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.ignore_rules import select_uploaded_files
from sandbox.runners.limits import MIB, Limits
from sandbox.runners.packages import Packages, convert_to_offline
from sandbox.runners.steps import StepConfig

Files = Mapping[str, bytes]

_VERIFIER_TIMEOUT_SECONDS = 600  # Harbor's default. A solution has no default timeout.
_COMPOSE_FILE = re.compile(r"environment/(docker-)?compose\.ya?ml")
_MEMORY_SIZE = re.compile(r"(\d{1,9}(?:\.\d+)?)([GMK])")
_UPLOAD_DIRECTORY = "upload"
_MODEL_CLIENT = re.compile(rb"^[ \t]*+(?:import|from)[ \t]++(?:openai|anthropic|litellm|google\.genai)\b", re.MULTILINE)
_HOST_VARIABLE = re.compile(r"\$\{(\w+)(?::-(.*))?\}")


@dataclass(frozen=True)
class Task:
    """A task and the environment that it runs in, as Harbor 0.32 resolves them."""

    files: Files
    solution: StepConfig
    verifier: StepConfig
    solution_files: Files  # uploaded before the solution runs, by absolute path
    verifier_files: Files  # likewise for the verifier; empty if its image has the tests
    dockerfile: str
    context: Files  # the Docker build context
    workdir: str | None  # from task.toml; overrides the image's
    required_packages: Packages  # what solve.sh and test.sh install at run time; those commands are removed
    has_custom_user: bool  # whether task.toml runs the solver or the verifier as a user other than root
    separate_verifier: Task | None = None  # the same task in the verifier's own environment
    artifacts: tuple[Artifact, ...] = ()  # the files that a separate verifier receives


def read_task(files: Files, limits: Limits) -> Task:
    settings = _parse_settings(files.get("task.toml", b""))
    _validate_requirements(files, settings, limits)
    environment, agent, verifier = (_get_table(settings, name) for name in ("environment", "agent", "verifier"))
    is_separate = verifier.get("environment_mode", "separate" if "environment" in verifier else "shared") == "separate"
    verifier_environment = (
        _get_table(verifier, "environment") if is_separate and "environment" in verifier else environment
    )
    for table in (environment, verifier_environment):
        if table.get("gpus") or table.get("mcp_servers") or table.get("os", "linux") != "linux":
            raise UnsupportedTaskError(_("The task needs a GPU, an MCP server or a system other than Linux."))

    solve_script = convert_to_offline(files.get("solution/solve.sh", b""), _has_network(environment, agent))
    test_script = convert_to_offline(files["tests/test.sh"], _has_network(verifier_environment, verifier))
    offline_files = {**files, "tests/test.sh": test_script.source}
    if "solution/solve.sh" in files:
        offline_files["solution/solve.sh"] = solve_script.source
    image, workdir = _get_text(environment, "docker_image"), _get_text(environment, "workdir")
    dockerfile, context = _resolve_build(files, image, workdir)
    task = Task(
        files=files,
        solution=StepConfig(
            _get_timeout(agent, math.inf),
            _resolve_variables(environment, _get_table(settings, "solution")),
            _get_memory_mb(environment),
        ),
        verifier=StepConfig(
            _get_timeout(verifier, _VERIFIER_TIMEOUT_SECONDS),
            _resolve_variables(verifier_environment, verifier),
            _get_memory_mb(verifier_environment),
        ),
        solution_files=select_uploaded_files(offline_files, "solution"),
        verifier_files=select_uploaded_files(offline_files, "tests"),
        dockerfile=dockerfile,
        context=context,
        workdir=workdir,
        required_packages=solve_script.packages | test_script.packages,
        has_custom_user=any(table.get("user") not in (None, "root", 0, "0") for table in (agent, verifier)),
    )
    if not is_separate:
        return _validate_test_script(task)
    if verifier.get("collect") or "tests/docker-compose.yaml" in files:
        raise UnsupportedTaskError(_("The task needs Docker Compose."))
    verifier_task = replace(
        task, workdir=_get_text(verifier_environment, "workdir"), required_packages=test_script.packages
    )
    if verifier_image := _get_text(_get_table(verifier, "environment"), "docker_image"):
        verifier_task = replace(verifier_task, dockerfile=f"FROM {verifier_image}\n", context={}, verifier_files={})
    elif "tests/Dockerfile" in files:
        context = _select_context(offline_files, "tests")
        dockerfile = _decode_dockerfile(context)
        verifier_task = replace(verifier_task, dockerfile=dockerfile, context=context, verifier_files={})
    else:
        dockerfile, context = _resolve_build(files, image, verifier_task.workdir)
        verifier_task = _validate_test_script(replace(verifier_task, dockerfile=dockerfile, context=context))
    return replace(
        task,
        required_packages=solve_script.packages,
        separate_verifier=verifier_task,
        artifacts=_parse_artifacts(settings.get("artifacts", [])),
    )


def _validate_requirements(files: Files, settings: dict[str, Any], limits: Limits) -> None:
    if settings.get("steps"):
        raise UnsupportedTaskError(_("The task has several steps."))
    if "tests/test.sh" not in files:
        raise UnsupportedTaskError(_("The task has no tests/test.sh."))
    if any(map(_COMPOSE_FILE.fullmatch, files)):
        raise UnsupportedTaskError(_("The task needs Docker Compose."))
    if sum(map(len, files.values())) > limits.disk_mb * MIB // 2:
        raise UnsupportedTaskError(_("The task's files take more than half of a run's %(disk_mb)d MiB.") % vars(limits))
    if any(name.startswith("tests/") and _MODEL_CLIENT.search(content) for name, content in files.items()):
        raise UnsupportedTaskError(_("The verifier asks a model to judge, which needs the network."))


def _validate_test_script(task: Task) -> Task:
    if "/tests/test.sh" not in task.verifier_files:
        raise UnsupportedTaskError(_("A .harborignore file excludes tests/test.sh."))
    return task


def _resolve_build(files: Files, image: str | None, workdir: str | None) -> tuple[str, Files]:
    """Return the Dockerfile and the context that are equivalent to the solver's environment.

    `image` takes precedence over a Dockerfile. With no Dockerfile, environment/ is uploaded to the working directory.
    """
    context = _select_context(files, "environment")
    if "Dockerfile" in context:
        return (f"FROM {image}\n", {}) if image else (_decode_dockerfile(context), context)
    dockerfile = f"FROM {image}\n" if image else "FROM ubuntu:24.04\nWORKDIR /app\n"
    if context:
        dockerfile += f"COPY {json.dumps([_UPLOAD_DIRECTORY, f'{workdir or "."}/'], ensure_ascii=False)}\n"
    return dockerfile, {f"{_UPLOAD_DIRECTORY}/{name}": content for name, content in context.items()}


def _select_context(files: Files, directory: str) -> dict[str, bytes]:
    prefix = f"{directory}/"
    return {name.removeprefix(prefix): content for name, content in files.items() if name.startswith(prefix)}


def _decode_dockerfile(context: Files) -> str:
    return context["Dockerfile"].decode("utf-8-sig", errors="replace")


def _parse_artifacts(entries: object) -> tuple[Artifact, ...]:
    artifacts = {"/logs/artifacts": Artifact("/logs/artifacts")}
    for entry in entries if isinstance(entries, list) else [None]:
        table = entry if isinstance(entry, dict) else {"source": entry}
        if table.get("service", "main") != "main":
            raise UnsupportedTaskError(_("The task needs Docker Compose."))
        source, patterns = table.get("source"), table.get("exclude", [])
        if not (
            isinstance(source, str)
            and isinstance(patterns, list)
            and all(isinstance(text, str) and text.isprintable() for text in (source, *patterns))
            and ".." not in source.split("/")
            and source.strip("/.")
        ):
            raise UnsupportedTaskError(_("In task.toml, artifacts must be a list of paths."))
        path = posixpath.normpath(f"/{source.lstrip('/')}")
        artifacts[path] = Artifact(path, tuple(patterns))
    return tuple(artifacts.values())


@lru_cache(maxsize=32)
def _parse_settings(task_toml: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(task_toml.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UnsupportedTaskError(_("task.toml cannot be read: %(error)s") % {"error": error}) from error


def _get_table(settings: dict[str, Any], name: str) -> dict[str, Any]:
    table = settings.get(name, {})
    if not isinstance(table, dict):
        raise UnsupportedTaskError(_("In task.toml, %(name)s must be a table.") % {"name": name})
    return table


def _get_text(table: dict[str, Any], name: str) -> str | None:
    text = table.get(name, "")
    if not (isinstance(text, str) and text.isprintable()):
        raise UnsupportedTaskError(_("In task.toml, %(name)s must be one line of text.") % {"name": name})
    return text or None


def _has_network(environment: dict[str, Any], phase: dict[str, Any]) -> bool:
    default_mode = "public" if environment.get("allow_internet", True) else "no-network"
    return bool(phase.get("network_mode", environment.get("network_mode", default_mode)) == "public")


def _get_memory_mb(environment: dict[str, Any]) -> int | None:
    memory_mb = environment.get("memory_mb")
    if memory_mb is None and (size := _MEMORY_SIZE.fullmatch(str(environment.get("memory")).strip().upper())):
        memory_mb = int(float(size[1]) * {"G": 1024, "M": 1, "K": 1 / 1024}[size[2]])
    if memory_mb is not None and not (isinstance(memory_mb, int | float) and 0 < memory_mb < math.inf):
        raise UnsupportedTaskError(_("In task.toml, memory_mb must be a number above 0."))
    return None if memory_mb is None else math.ceil(memory_mb)


def _get_timeout(table: dict[str, Any], default: float) -> float:
    timeout = table.get("timeout_sec", default)
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise UnsupportedTaskError(_("In task.toml, timeout_sec must be a number above 0."))
    return timeout


def _resolve_variables(*tables: dict[str, Any]) -> dict[str, str]:
    """Merge the `env` tables of `tables`. Harbor expands `${NAME}` from the host's environment; here only the default
    in `${NAME:-default}` is used.
    """
    variables = {name: str(value) for table in tables for name, value in _get_table(table, "env").items()}
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            raise UnsupportedTaskError(_("In task.toml, “%(name)s” is not a valid variable.") % {"name": name})
        if host_reference := _HOST_VARIABLE.fullmatch(value):
            if host_reference[2] is None:
                message = _("The task needs %(name)s from the host, as a model judge or an online service does.")
                raise UnsupportedTaskError(message % {"name": host_reference[1]})
            variables[name] = host_reference[2]
    return variables
