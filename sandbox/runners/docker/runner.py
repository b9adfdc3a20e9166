"""A new container for every run, from an image built once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import docker
import docker.utils.socket

from mathvet.errors import UnavailableError
from mathvet.translation import gettext as _
from sandbox.runners.base import Runner
from sandbox.runners.docker import build_specs
from sandbox.runners.docker.container import Container
from sandbox.runners.docker.images import Image, ImageCache
from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.limits import Limits
from sandbox.runners.steps import Step, StepResult
from sandbox.runners.task import Task

_MAX_CONNECTIONS = 64
_MIN_MEMORY_MB = 16  # A container cannot start with much less.


class DockerRunner(Runner):
    name = "docker"

    def __init__(self, limits: Limits, base_image: str | None = None) -> None:
        super().__init__(limits)
        self._base_image = base_image
        self.uses_task_image = base_image is None
        self._program_spec: build_specs.BuildSpec | None = None
        with _convert_engine_errors():
            self._engine = docker.from_env(max_pool_size=_MAX_CONNECTIONS).api
            self._engine_info = self._engine.info()
            self._images = ImageCache(self._engine, limits, self._get_base_image_id())
        if self._engine_info["OSType"] != "linux":
            raise UnavailableError(_("Docker is set to run Windows containers. Switch it to Linux containers."))
        if not (self._engine_info["MemoryLimit"] and self._engine_info["PidsLimit"]):
            raise UnavailableError(
                _("Docker cannot limit memory and processes here. Turn on those cgroup controllers.")
            )

    def get_description(self) -> str:
        parameters = {"version": self._engine_info["ServerVersion"], "image": self._base_image}
        if self._base_image:
            return _("Engine %(version)s. Every image is built on %(image)s.") % parameters
        return _("Engine %(version)s. Base images are pulled as tasks name them.") % parameters

    def close(self) -> None:
        self._engine.close()

    def _get_base_image_id(self) -> str:
        try:
            return self._engine.inspect_image(self._base_image)["Id"] if self._base_image else ""
        except docker.errors.NotFound as error:
            message = _("Docker has no image “%(image)s”. Load or pull it, or change MATHVET_DOCKER_BASE_IMAGE.")
            raise UnavailableError(message % {"image": self._base_image}) from error

    def _validate_task(self, task: Task) -> None:
        with _convert_engine_errors():
            if self._get_task_image(task).workdir == "/":
                raise UnsupportedTaskError(
                    _("The Dockerfile sets no WORKDIR, and under Docker a run cannot write to /.")
                )
            if verifier_task := task.separate_verifier:
                if self._base_image and not (verifier_task.context or verifier_task.verifier_files):
                    raise UnsupportedTaskError(_("MATHVET_DOCKER_BASE_IMAGE replaces the image that has the tests."))
                self._get_task_image(verifier_task)

    def _run_steps(self, steps: list[Step], task: Task | None) -> list[StepResult]:
        results: list[StepResult] = []
        with _convert_engine_errors():
            image = self._get_task_image(task) if task else self._get_program_image()
            memory_mb = min(self.limits.memory_mb, *(step.config.memory_mb or self.limits.memory_mb for step in steps))
            limits = replace(self.limits, memory_mb=max(memory_mb, _MIN_MEMORY_MB))
            container = Container(self._engine, image, limits, sum(step.config.seconds for step in steps))
            try:
                container.start()
                for step in steps:
                    results.append(container.run_step(step))
                    if results[-1].stop_reason:
                        break
            finally:
                container.remove()
        return results

    def _get_task_image(self, task: Task) -> Image:
        return self._images.get_or_build(build_specs.build_task_spec(task, self._base_image))

    def _get_program_image(self) -> Image:
        if self._program_spec:
            with suppress(UnsupportedTaskError):
                return self._images.get_or_build(self._program_spec)
        errors = []
        for spec in build_specs.build_program_specs(self._base_image):
            try:
                image = self._images.get_or_build(spec)
            except UnsupportedTaskError as error:
                errors.append(error)
            else:
                self._program_spec = spec
                return image
        message = _(
            "Programs need an image with sympy, numpy, scipy and math-verify. Let Docker reach a registry and PyPI, "
            "or name such an image in MATHVET_DOCKER_BASE_IMAGE. %(reason)s"
        )
        raise UnavailableError(message % {"reason": errors[0]})


@contextmanager
def _convert_engine_errors() -> Iterator[None]:
    try:
        yield
    except (docker.errors.DockerException, docker.utils.socket.SocketError, OSError) as error:
        message = _("Docker failed (%(error)s). Install and start it, and let this user reach it or set DOCKER_HOST.")
        raise UnavailableError(message % {"error": getattr(error, "explanation", None) or error}) from error
