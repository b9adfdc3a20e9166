"""The container of one run. The image may have no Python, so a short bash script wraps each step."""

import posixpath
import threading
from contextlib import closing, suppress
from typing import Any

import docker
from docker.utils.socket import STDOUT, frames_iter

from sandbox.runners.bubblewrap.inside.capture import MAX_FILE_BYTES, MAX_FILE_COUNT, OutputBuffer
from sandbox.runners.docker.archives import pack_tar, unpack_tar
from sandbox.runners.docker.build_specs import SNAPSHOT_PATH, WRITABLE_DIRECTORIES
from sandbox.runners.docker.images import Image
from sandbox.runners.limits import MIB, Limits
from sandbox.runners.steps import LOG_DIRECTORIES, Step, StepResult, StopReason

_GRACE_SECONDS = 120
_MAX_REPORT_BYTES = 2 * MAX_FILE_COUNT * MAX_FILE_BYTES
_SIGKILL_EXIT_CODE = 137

# The step's output goes to stdout. Stderr carries the report: "+" once the input files are written, then a tar.
_WRAPPER_SCRIPT = """\
exec 3>&2 2>/dev/null
{prepare}
head -c {size} | tar -xof - -C / || exit
printf + >&3
"$@" </dev/null 2>&1 3>&-
code=$?
{report}
exit $code
"""
_RESTORE_COMMAND = f"tar -xof {SNAPSHOT_PATH} -C /; mkdir -p {' '.join(LOG_DIRECTORIES)}"
_CLEAR_REWARDS_COMMAND = "mkdir -p /logs/verifier && rm -f /logs/verifier/reward.json /logs/verifier/reward.txt || exit"
_REPORT_COMMANDS = {
    None: "kill -9 -1",
    "rewards": "kill -9 -1; [ ! -L /logs/verifier ] && cd /logs/verifier && "
    f"tar -cf - reward.json reward.txt | head -c {_MAX_REPORT_BYTES} >&3",
    "written": f"find . -xdev -type f -size -{MAX_FILE_BYTES + 1}c -newer {SNAPSHOT_PATH} ! -path '*/__pycache__/*' | "
    f"head -n {MAX_FILE_COUNT} | tar -cf - -T - >&3",
}


class Container:
    def __init__(self, engine: docker.APIClient, image: Image, limits: Limits, timeout: float) -> None:
        self._engine, self._image, self._limits = engine, image, limits
        self._stop_reason: StopReason | None = None
        self._is_new = True
        memory_bytes, disk_bytes = limits.memory_mb * MIB, limits.disk_mb * MIB
        directories = sorted({*WRITABLE_DIRECTORIES, image.workdir, *image.volumes} - {"/"})
        self._id = engine.create_container(
            image.tag,
            # bash reaps orphans while it waits. If MathVet crashes, `read` times out and the container is removed.
            entrypoint=["bash", "-c", f"read -t {int(timeout) + _GRACE_SECONDS}"],
            stdin_open=True,
            detach=True,
            hostname="sandbox",
            healthcheck={"test": ["NONE"]},
            labels=["mathvet"],
            use_config_proxy=False,
            host_config=engine.create_host_config(
                auto_remove=True,
                network_mode="none",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                read_only=True,
                tmpfs=dict.fromkeys(directories, f"exec,mode=1777,size={disk_bytes}"),
                shm_size=disk_bytes,
                mem_limit=memory_bytes,
                memswap_limit=memory_bytes,
                oom_score_adj=1000,
                pids_limit=limits.processes,
                ulimits=[docker.types.Ulimit(name="core", soft=0, hard=0)],
                log_config=docker.types.LogConfig(type="none"),
            ),
        )["Id"]

    def start(self) -> None:
        self._engine.start(self._id)

    def remove(self) -> None:
        with suppress(docker.errors.APIError):  # Auto-removal may already be in progress.
            self._engine.remove_container(self._id, force=True, v=True)

    def run_step(self, step: Step) -> StepResult:
        files = pack_tar({posixpath.join(self._image.workdir, name): data for name, data in step.files.items()})
        setup_commands = [_RESTORE_COMMAND] * self._is_new + [_CLEAR_REWARDS_COMMAND] * (step.capture_mode == "rewards")
        script = _WRAPPER_SCRIPT.format(
            prepare="\n".join(setup_commands), size=len(files), report=_REPORT_COMMANDS[step.capture_mode]
        )
        self._is_new = False
        exec_id = self._engine.exec_create(
            self._id,
            ["bash", "-c", script, "bash", *step.command],
            stdin=True,
            environment={**step.config.variables},
        )["Id"]
        output, report = self._stream_output(exec_id, files, step.config.seconds)
        if self._stop_reason:
            return StepResult(output, stop_reason=self._stop_reason)
        exit_code = self._engine.exec_inspect(exec_id)["ExitCode"]
        if exit_code in (None, _SIGKILL_EXIT_CODE) and not self._engine.inspect_container(self._id)["State"]["Running"]:
            raise docker.errors.DockerException("the container ended in the middle of a run")
        if not report.startswith(b"+"):
            return StepResult(output, stop_reason="room")
        return StepResult(output, exit_code, files=unpack_tar(report[1:]))

    def _stream_output(self, exec_id: str, files: bytes, timeout: float) -> tuple[bytes, bytes]:
        output, report = OutputBuffer(), bytearray()
        timer = threading.Timer(timeout, self._kill_container, ["time"])
        timer.daemon = True
        stream: Any = self._engine.exec_start(exec_id, socket=True)
        # Over a Unix socket or TCP the SDK gives a read-only file; over a named pipe or TLS, the socket itself.
        with closing(getattr(stream, "_sock", stream)) as connection, closing(stream._response):
            timer.start()
            try:
                with suppress(ConnectionError):
                    connection.sendall(files)
                for stream_type, chunk in frames_iter(stream, tty=False):
                    if stream_type == STDOUT:
                        output.append_chunk(chunk)
                    else:
                        report += chunk
                    if output.size > self._limits.output_mb * MIB or len(report) > 2 * _MAX_REPORT_BYTES:
                        self._stop_reason = "output"
                        break
            finally:
                timer.cancel()
        return output.to_bytes(), bytes(report)

    def _kill_container(self, stop_reason: StopReason) -> None:
        self._stop_reason = stop_reason
        with suppress(docker.errors.DockerException, OSError):
            self._engine.kill(self._id)
