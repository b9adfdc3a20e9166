import os
from contextlib import closing

import pytest

from sandbox.runners import Limits
from sandbox.runners.bubblewrap.cold import BubblewrapRunner
from sandbox.runners.bubblewrap.warm import WarmRunner
from sandbox.runners.docker.runner import DockerRunner

LIMITS = Limits(seconds=20, memory_mb=400, processes=48, disk_mb=32, output_mb=2)


def make_docker_runner(limits):
    """Return a DockerRunner. Requires a Docker engine and an image with python3 and pytest."""
    if not os.environ.get("MATHVET_TEST_DOCKER_IMAGE"):
        pytest.skip("MATHVET_TEST_DOCKER_IMAGE is not set")
    return DockerRunner(limits, os.environ["MATHVET_TEST_DOCKER_IMAGE"])


@pytest.fixture(
    scope="module", params=[BubblewrapRunner, WarmRunner, make_docker_runner], ids=["plain", "fast", "docker"]
)
def runner(request):
    with closing(request.param(LIMITS)) as task_runner:
        yield task_runner
