"""The steps that move a task's artifacts from the solver's sandbox to a separate verifier's.

The archive is packed and unpacked inside the sandboxes. The host only passes its bytes on.
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mathvet.translation import gettext as _
from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.steps import Step, StepConfig, StepResult

_CONFIG = StepConfig(60)
_MAX_ARCHIVE_BYTES = 255 * 1024  # A step's output is truncated at 256 KiB.
_ARCHIVE_PATH = "/tmp/mathvet-artifacts"
# As in Harbor, a directory replaces the contents of the image's, and a missing artifact is skipped.
_RESTORE_SCRIPT = f"""\
set -e
staging=$(mktemp -d)
tar -xozf {_ARCHIVE_PATH} -C "$staging"
for path; do
    if [ -L "$staging$path" ]; then
        continue
    elif [ -d "$staging$path" ]; then
        mkdir -p "$path"
        find "$path" -mindepth 1 -delete
        find "$staging$path" -type l -lname '/*' -delete
        cp -RP "$staging$path/." "$path"
    elif [ -f "$staging$path" ]; then
        mkdir -p "${{path%/*}}/"
        cp "$staging$path" "$path"
    fi
done
rm -rf "$staging" {_ARCHIVE_PATH}
"""


@dataclass(frozen=True)
class Artifact:
    path: str  # absolute
    exclude_patterns: tuple[str, ...] = ()


def build_collect_step(artifacts: Sequence[Artifact], answer_files: Mapping[str, bytes]) -> Step:
    """Return a step that writes `answer_files`, then prints a gzip tar of `artifacts`."""
    lines = ["exec 2>/dev/null", "set -e", "archive=$(mktemp)"]
    for artifact in artifacts:
        arguments = [*(f"--exclude={pattern}" for pattern in artifact.exclude_patterns), "-C", "/", f".{artifact.path}"]
        lines.append(f'[ ! -e {shlex.quote(artifact.path)} ] || tar -rf "$archive" {shlex.join(arguments)}')
    lines.append(f'gzip < "$archive" | head -c {_MAX_ARCHIVE_BYTES + 1}')
    return Step(["bash", "-c", "\n".join(lines)], answer_files, _CONFIG)


def build_restore_step(artifacts: Sequence[Artifact], collect_result: StepResult) -> Step:
    check_transfer(collect_result)
    if len(collect_result.output) > _MAX_ARCHIVE_BYTES:
        message = _("The task's artifacts take more than %(size)d KiB when compressed.")
        raise UnsupportedTaskError(message % {"size": _MAX_ARCHIVE_BYTES // 1024})
    command = ["bash", "-c", _RESTORE_SCRIPT, "bash", *(artifact.path for artifact in artifacts)]
    return Step(command, {_ARCHIVE_PATH: collect_result.output}, _CONFIG)


def check_transfer(result: StepResult) -> None:
    if result.exit_code != 0 or result.stop_reason:
        raise UnsupportedTaskError(_("The task's artifacts could not be copied to the verifier's environment."))
