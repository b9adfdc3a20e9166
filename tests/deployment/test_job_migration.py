"""`queued_jobs/0.1.zip` is a backup by release 0.1 with an active job of each of its 19 kinds. Never replace it."""

import json
import zipfile
from pathlib import Path

import pytest

from tests.annotator.importing.test_hub import HubRequestHandler
from tests.live_server import wait_until
from tests.model_server import ModelServer, build_completion
from tests.review.exports.hub_server import TOKEN, MockHubServer

pytestmark = pytest.mark.no_database

BACKUP_PATH = Path(__file__).with_name("queued_jobs") / "0.1.zip"


@pytest.fixture
def hub():
    """A mock Hub that accepts pushes and serves the dataset team/single."""
    with MockHubServer() as server:
        push_handler = server.RequestHandlerClass

        class Handler(push_handler, HubRequestHandler):
            def do_GET(self):
                (HubRequestHandler if "team/single" in self.path else push_handler).do_GET(self)

        server.RequestHandlerClass = Handler
        yield server
        server.shutdown()


def list_stored_active_jobs():
    with zipfile.ZipFile(BACKUP_PATH) as archive:
        columns = json.loads(archive.read("mathvet-backup.json"))["tables"]["mathvet_job"]["columns"]
        rows = archive.read("tables/mathvet_job.jsonl").splitlines()
    jobs = [dict(zip(columns, json.loads(row), strict=True)) for row in rows]
    return [job for job in jobs if job["state"] in ("queued", "running")]


def test_active_jobs_of_every_released_kind_run_after_migration(installation, hub, tmp_path, monkeypatch):
    function_names = {job["id"]: job["function"].rpartition(".")[2] for job in list_stored_active_jobs()}
    assert (len(function_names), len(set(function_names.values()))) == (24, 19)  # five repeat another job's subject
    monkeypatch.chdir(tmp_path)
    Path("predictions.jsonl").write_text('{"result": "correct"}\n' * 2)
    installation.environment |= {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HOME": str(tmp_path / "hub")}
    installation.environment |= {"HF_HUB_ETAG_TIMEOUT": "30", "HF_HUB_DOWNLOAD_TIMEOUT": "30"}
    installation.environment |= {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    installation.run_command("restore", BACKUP_PATH)
    admin = installation.create_user_client("boss", "admin")

    def get_finished_job(job_id):
        wait_until(lambda: admin.get_job({"id": job_id}).get("state") not in ("queued", "running"), 240)
        return admin.get_job({"id": job_id})

    with ModelServer() as model_server:
        model_server.answer = lambda prompt: build_completion("<solution>It is 1.</solution>\nVerdict: incorrect")
        installation.run_command("endpoint", "local", "--url", model_server.url, "--model", "tiny")
        installation.start_server()
        jobs = [(name, get_finished_job(job_id)) for job_id, name in function_names.items()]
    # join_audit deletes its row when it succeeds.
    assert [(name, job.get("state"), job.get("error")) for name, job in jobs if job.get("state") != "done"] == [
        ("join_audit", None, None)
    ]
    results = {name: job.get("result") for name, job in jobs}
    assert (results["run_import"]["imported"], results["make_export"]["items"]) == (1, 2)
    assert (results["judge"]["asked"], results["suggest_all"]["proposed"]) == (1, 1)
    assert (results["score_upload"]["accuracy"], results["score_file"]["accuracy"]) == (1, 0)
    assert (results["offer_repairs"]["equivalent"], results["accept_repairs"]["accepted"]) == (True, 1)
    assert list(hub.repositories) == ["team/sums"]
