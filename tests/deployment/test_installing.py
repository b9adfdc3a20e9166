import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from tests.live_server import wait_until

pytestmark = pytest.mark.no_database

REPOSITORY_ROOT = Path(__file__).parents[2]


def test_the_wheel_serves_the_demo_in_chinese_outside_the_checkout(make_installation, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=REPOSITORY_ROOT, check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "installed")
    site = make_installation(PYTHONPATH=str(tmp_path / "installed"))
    site.start_process(sys.executable, "-P", "-m", "mathvet", "serve", "--demo", "--port", site.port)
    wait_until(site.is_healthy)
    assert "登录" in requests.get(site.url, headers={"Accept-Language": "zh-CN"}).text
    assert requests.get(f"{site.url}/static/vendor/katex/katex.min.js").ok
    assert [batch["name"] for batch in site.create_user_client("visitor")("GET", "batches/").json()] == ["demo"]


def test_the_checks_pass_behind_https_and_no_migration_is_missing(make_installation):
    site = make_installation(MATHVET_URL="https://mathvet.example.org")
    for command in (["check", "--deploy", "--fail-level", "WARNING"], ["makemigrations", "--check", "--dry-run"]):
        result = site.run_unchecked(*command)
        assert result.returncode == 0, result.stderr + result.stdout


def test_concurrent_commands_migrate_once(installation):
    with ThreadPoolExecutor(3) as pool:
        assert len({client.token for client in pool.map(installation.create_user_client, ["one", "two", "three"])}) == 3


@pytest.mark.parametrize("arguments", [["worker"], ["serve", "--processes", "2"]])
def test_multiple_processes_require_broker(make_installation, arguments):
    result = make_installation().run_unchecked(*arguments)
    assert (result.returncode, "CELERY_BROKER_URL" in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_help_lists_only_mathvet_commands(make_installation):
    names = [line.split()[0] for line in make_installation().run_unchecked("help").stdout.splitlines()[2:]]
    assert {"serve", "import", "audit", "export"} <= set(names)
    assert "flush" not in names
