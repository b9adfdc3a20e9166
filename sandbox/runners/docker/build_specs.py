"""Image build specifications: for a task's environment, and for the environment that programs run in."""

import hashlib
import importlib.metadata
import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.runners.base import PROGRAM_DIRECTORY
from sandbox.runners.dockerfile import Instruction, parse_instructions
from sandbox.runners.packages import Packages
from sandbox.runners.task import Task

# A run's root is read-only. These directories and the working directory are tmpfs mounts, which limits disk usage.
WRITABLE_DIRECTORIES = ("/app", "/tmp", "/logs", "/tests", "/solution")
# The mounts hide the image's files at those paths, so the build archives them here and each run extracts them.
SNAPSHOT_PATH = "/var/tmp/mathvet-saved.tar"

_SNAPSHOT_COMMAND = (
    "type tar head find >/dev/null && mkdir -p /var/tmp && "
    f'{{ tar -cf {SNAPSHOT_PATH} {" ".join(WRITABLE_DIRECTORIES)} "${{PWD%/}}" 2>/dev/null; test -s {SNAPSHOT_PATH}; }}'
)
_PROGRAM_IMAGE = "python:3.15-slim"
_MATH_PACKAGES = ("sympy", "mpmath", "numpy", "scipy", "math-verify", "latex2sympy2-extended", "antlr4-python3-runtime")
_IMPORT_MATH_COMMAND = 'python3 -I -c "import sympy, numpy, scipy.optimize, math_verify"'


@dataclass(frozen=True)
class BuildSpec:
    dockerfile: str
    context: Mapping[str, bytes] = field(default_factory=dict)
    host_packages: tuple[str, ...] = ()  # packages to copy from this installation

    def compute_digest(self, base_id: str) -> str:
        files = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(self.context.items())}
        return hashlib.sha256(
            json.dumps([base_id, self.dockerfile, files, _pin_versions(self.host_packages)]).encode()
        ).hexdigest()

    def get_host_package_files(self) -> dict[str, Path]:
        return {
            f"lent/{file}": Path(str(file.locate()))
            for name in self.host_packages
            for file in importlib.metadata.files(name) or ()
            if not {"..", "tests"} & set(file.parts) and Path(str(file.locate())).is_file()
        }


def build_task_spec(task: Task, base_image: str | None) -> BuildSpec:
    instructions = parse_instructions(task.dockerfile)
    lines = list(map(str, _replace_base_image(instructions, base_image) if base_image else instructions))
    if task.workdir:
        lines.append(f"WORKDIR {json.dumps(task.workdir)}")
    # The scripts would install these packages at run time, which has no network.
    if names := task.required_packages.system:
        lines.append(f"RUN {_build_installed_check(Packages(system=names))} || {_build_apt_command(sorted(names))}")
    if requirements := task.required_packages.python:
        check = _build_installed_check(Packages(python=requirements)) if base_image else "false"
        lines.append(
            f"RUN {check} || {{ python3 -m pip --version || {_build_apt_command(['python3-pip'])}; "
            f"{_build_pip_command(sorted(map(str, requirements)))}; }}"
        )
    context = {name: content for name, content in task.context.items() if name != "Dockerfile"}
    context |= {name: content for instruction in instructions for name, content in instruction.inline_files}
    return BuildSpec(_finalize_dockerfile(*lines), context)


def build_program_specs(base_image: str | None) -> list[BuildSpec]:
    """Return the specs in the order to try. The last builds offline, but the host's numpy and scipy must be compatible
    with the image's Python.
    """
    header = (
        f"FROM {base_image or _PROGRAM_IMAGE}\nWORKDIR {PROGRAM_DIRECTORY}\nENV OPENBLAS_NUM_THREADS=1 LANG=C.UTF-8"
    )
    pip_spec = BuildSpec(
        _finalize_dockerfile(
            header, f"RUN {_IMPORT_MATH_COMMAND} 2>/dev/null || {_build_pip_command(_pin_versions(_MATH_PACKAGES))}"
        )
    )
    site_packages = "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
    link_instruction = (
        f'RUN mkdir -p "{site_packages}" && echo /opt/lent > "{site_packages}/lent.pth" && {_IMPORT_MATH_COMMAND}'
    )
    return [
        pip_spec,
        BuildSpec(_finalize_dockerfile(header, "COPY lent /opt/lent", link_instruction), host_packages=_MATH_PACKAGES),
    ]


def _replace_base_image(instructions: Sequence[Instruction], base_image: str) -> list[Instruction]:
    """Rewrite `instructions` to start from `base_image` and skip installs that it satisfies: the site
    may have no mirror.
    """
    rewritten, stages = [], {"scratch"}
    for instruction in instructions:
        words = [word for word in instruction.argument.split() if not word.startswith("--")]
        if instruction.keyword == "FROM" and words:
            image, *alias = words
            instruction = Instruction("FROM", " ".join([image if image.lower() in stages else base_image, *alias]))
            stages.update(name.lower() for name in alias[1:])
        elif instruction.keyword == "RUN" and not (
            instruction.effects.other_commands or instruction.effects.writes_files
        ):
            check = _build_installed_check(instruction.effects.packages)
            instruction = Instruction("RUN", f"{check} && exit; {instruction.script}")
        rewritten.append(instruction)
    return rewritten


def _build_installed_check(packages: Packages) -> str:
    if packages.pinned:
        return "false"  # pip compares the versions, and needs no network if they match.
    version_check = "import sys, importlib.metadata as m; [m.version(name) for name in sys.argv[1:]]"
    checks = [shlex.join(["dpkg", "-s", *sorted(packages.system)])] * bool(packages.system)
    checks += [shlex.join(["python3", "-c", version_check, *packages.python_names])] * bool(packages.python)
    return f"({' && '.join(checks) or 'true'}) >/dev/null 2>&1"


def _build_apt_command(names: list[str]) -> str:
    return f"(apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y {shlex.join(names)})"


def _build_pip_command(requirements: list[str]) -> str:
    return f"PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir {shlex.join(requirements)}"


def _pin_versions(names: tuple[str, ...]) -> list[str]:
    return [f"{name}=={importlib.metadata.version(name)}" for name in names]


def _finalize_dockerfile(*lines: str) -> str:
    return "\n".join([*lines, f"RUN {json.dumps(['bash', '-c', _SNAPSHOT_COMMAND])}\n"])
