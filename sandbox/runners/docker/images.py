"""Builds each distinct environment once. Docker caches the image, tagged with a digest of its build inputs."""

import re
import tarfile
import tempfile
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass

import docker

from mathvet.translation import gettext as _
from sandbox.runners.docker.archives import add_files
from sandbox.runners.docker.build_specs import BuildSpec
from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.limits import MIB, Limits

_BUILD_TIMEOUT_SECONDS = 900
# How long a failed build is cached. The tasks of a set share a Dockerfile, so they would all fail alike.
_RETRY_AFTER_SECONDS = 300
_ANSI_COLOR_CODES = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Image:
    tag: str
    workdir: str
    volumes: tuple[str, ...]


class ImageCache:
    def __init__(self, engine: docker.APIClient, limits: Limits, base_id: str) -> None:
        self._engine, self._limits, self._base_id = engine, limits, base_id
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._failures: dict[str, tuple[float, str]] = {}

    def get_or_build(self, spec: BuildSpec) -> Image:
        tag = f"mathvet-environment:{spec.compute_digest(self._base_id)[:32]}"
        with self._locks[tag]:
            retry_at, error_message = self._failures.get(tag, (0, ""))
            if time.monotonic() >= retry_at:
                try:
                    return self._inspect_image(tag)
                except docker.errors.NotFound:
                    error_message = self._build_image(spec, tag)
                if not error_message:
                    return self._inspect_image(tag)
                self._failures[tag] = (time.monotonic() + _RETRY_AFTER_SECONDS, error_message)
        raise UnsupportedTaskError(
            _("Docker could not build the environment: %(complaint)s") % {"complaint": error_message}
        )

    def _inspect_image(self, tag: str) -> Image:
        config = self._engine.inspect_image(tag)["Config"]
        return Image(tag, config.get("WorkingDir") or "/", tuple(config.get("Volumes") or ()))

    def _build_image(self, spec: BuildSpec, tag: str) -> str:
        """Build `spec` as `tag`. Return the error message, or "" on success."""
        deadline, last_lines = time.monotonic() + _BUILD_TIMEOUT_SECONDS, deque[str](maxlen=2)
        memory_bytes = self._limits.memory_mb * MIB
        with tempfile.TemporaryFile() as context:
            with tarfile.open(fileobj=context, mode="w", dereference=True) as archive:
                add_files(archive, {**spec.context, "Dockerfile": spec.dockerfile.encode()})
                for name, path in spec.get_host_package_files().items():
                    archive.add(path, name)
            context.seek(0)
            try:
                for event in self._engine.build(
                    fileobj=context,
                    custom_context=True,
                    tag=tag,
                    forcerm=True,
                    rm=True,
                    decode=True,
                    timeout=_BUILD_TIMEOUT_SECONDS,
                    container_limits={"memory": memory_bytes, "memswap": memory_bytes},
                    use_config_proxy=False,  # A proxy URL may contain a password, which a RUN could save.
                ):
                    if "error" in event:
                        return " ".join([*last_lines, event["error"][:200]])
                    if time.monotonic() > deadline:
                        return _("It took more than %(seconds)d s.") % {"seconds": _BUILD_TIMEOUT_SECONDS}
                    lines = _ANSI_COLOR_CODES.sub("", event.get("stream", "")).splitlines()
                    last_lines += [
                        line[:200] for line in lines if line and not line.startswith((" --", "Remov", "Step"))
                    ]
            except docker.errors.APIError as error:
                if not error.is_client_error():
                    raise
                return str(error.explanation)
        return ""
