import contextlib

import pytest

from tests.deployment.installation import Installation, PostgresServer, RedisServer


@pytest.fixture(scope="module")
def postgres():
    with PostgresServer() as cluster:
        yield cluster


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def make_installation(tmp_path_factory):
    """Return a function that creates an empty `Installation`. Its processes are killed at teardown."""
    with contextlib.ExitStack() as stack:
        yield lambda **environment: stack.enter_context(Installation(tmp_path_factory.mktemp("home"), **environment))


@pytest.fixture(params=["sqlite", "postgresql"])
def installation(request, make_installation):
    if request.param == "sqlite":
        return make_installation()
    return make_installation(DATABASE_URL=request.getfixturevalue("postgres").create_database())
