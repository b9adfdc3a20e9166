"""Writes generated scripts into a task, and adds the pytest that they need to its Dockerfile."""

import re
from functools import cache
from importlib import resources

from mathvet.translation import gettext as _
from sandbox.bundles import Files
from sandbox.verifiers.repair import parsing
from sandbox.verifiers.repair.eligibility import RepairError
from sandbox.verifiers.repair.parsing import SOLUTION_DATA_PATH, SOLUTION_SCRIPT_PATH

DOCKERFILE_PATH = "environment/Dockerfile"

APT_INSTALL = "RUN apt-get update && apt-get install -y python3 python3-pytest\n"
_PIP_INSTALL = "RUN pip install --no-cache-dir pytest\n"
_PREBUILT_IMAGE = re.compile(r"^[^#\n]*?\bdocker_image\b", re.MULTILINE)
# A script's header comments contain licences and canary strings, which a repair must preserve.
_HEADER_COMMENTS = re.compile(rb"(?:#!.*\n)?((?:#.*\n)*)")


def write_scripts(files: Files, scripts: Files) -> Files:
    """Return `files` with `scripts`, each adapted to the answer file's name and after its old header comments."""
    updated_files = files | {DOCKERFILE_PATH: _add_pytest_to_dockerfile(files)}
    for name, script in set_answer_filename(scripts, parsing.get_answer_filename(files)).items():
        shebang = b"#!/bin/bash\n" if name.endswith(".sh") else b""
        updated_files[name] = shebang + split_header_comments(files.get(name, b""))[0] + script
    return updated_files


def write_solution(files: Files, answer: str) -> Files:
    """Return `files` with a solution that copies `answer` from a data file, so that quoting cannot change it."""
    script = f"cat /{SOLUTION_DATA_PATH} > /app/answer.txt\n".encode()
    return write_scripts(files, {SOLUTION_SCRIPT_PATH: script}) | {SOLUTION_DATA_PATH: f"{answer}\n".encode()}


def set_answer_filename(scripts: Files, filename: str) -> Files:
    return {name: text.replace(b"/app/answer.txt", f"/app/{filename}".encode()) for name, text in scripts.items()}


def split_header_comments(script: bytes) -> tuple[bytes, bytes]:
    """Return the header comments and the code of `script`."""
    match = _HEADER_COMMENTS.match(script)
    return (match[1], script[match.end() :]) if match else (b"", script)


@cache
def read_template(name: str) -> bytes:
    return (resources.files("sandbox.verifiers.repair") / "verifier" / name).read_bytes().replace(b"\r\n", b"\n")


def _add_pytest_to_dockerfile(files: Files) -> bytes:
    if "tests/Dockerfile" in files:
        raise RepairError(_("The verifier has an image of its own, which a repair does not change."))
    lines = parsing.read_script(files, DOCKERFILE_PATH).replace("\\\n", " ").splitlines()
    stage_indexes = [index for index, line in enumerate(lines) if line.upper().startswith("FROM ")]
    if not stage_indexes:
        raise RepairError(_("The task has no Dockerfile to which pytest could be added."))
    stage = lines[stage_indexes[-1] :]
    if any(re.search(r"[ '\"](python3-)?pytest(?![\w-])", line) for line in stage if line.upper().startswith("RUN ")):
        return files[DOCKERFILE_PATH]
    if _PREBUILT_IMAGE.search(parsing.read_script(files, "task.toml")):
        raise RepairError(_("The task runs in its docker_image, to which a repair cannot add pytest."))
    image = next((word for word in stage[0].split()[1:] if not word.startswith("--")), "")
    family = re.split("[:@]", image.rpartition("/")[2])[0]
    install = {"ubuntu": APT_INSTALL, "debian": APT_INSTALL, "python": _PIP_INSTALL}.get(family)
    if not install or any(line.upper().startswith("USER ") for line in stage):
        raise RepairError(
            _("It is not certain how to install pytest in %(image)s. Add it to the Dockerfile.") % {"image": image}
        )
    return files[DOCKERFILE_PATH].rstrip(b"\n") + b"\n" + install.encode()
