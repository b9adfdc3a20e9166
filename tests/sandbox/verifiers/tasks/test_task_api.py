import pytest

from annotator.models import Item
from sandbox.bundles import unpack_bundle
from sandbox.verifiers.tasks.actions import MAX_ACTIVE_RUNS, get_item_task
from tests.factories import make_batch, run_jobs
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_task, make_v1_task

INNER_SPACE_TASK = make_v1_task("1, 2") | {"picture.png": b"\x89PNG\xff"}


@pytest.fixture
def tasks(db):
    return make_task_batch(
        {
            "plain": make_v1_task("7"),
            "spaced": INNER_SPACE_TASK,
            "online": make_task("1", "git clone https://example.invalid/judge"),
        }
    )[1]


def run_and_get_job(api, response):
    assert response.status_code == 202
    run_jobs()
    return api.get(f"/api/v1/jobs/{response.data['id']}/").json()


@pytest.mark.parametrize(("body", "reward"), [({}, 1), ({"answer": "7"}, 1), ({"answer": "$(echo 7)"}, 0)])
def test_run_returns_reward_ratio_and_output(make_api_client, annotators, tasks, body, reward):
    api = make_api_client(annotators[0])
    probe = run_and_get_job(api, api.post(f"/api/v1/items/{tasks[0].pk}/task/runs/", body, format="json"))["result"][
        "probe"
    ]
    assert (probe["reward"], probe["pass_ratio"], probe["parsed"]) == (reward, reward, False)
    assert probe["output"] == f"The file holds {body.get('answer', '7').replace(' ', '')}\n"


def test_a_run_of_an_unsupported_task_fails_with_the_reason(make_api_client, reviewer, tasks):
    api = make_api_client(reviewer)
    job = run_and_get_job(api, api.post(f"/api/v1/items/{tasks[2].pk}/task/runs/"))
    assert (job["state"], job["result"]) == ("failed", None)
    assert "network" in job["error"]


def test_run_requests_are_limited_per_user(make_api_client, reviewer, tasks):
    api, url = make_api_client(reviewer), f"/api/v1/items/{tasks[0].pk}/task/runs/"
    assert api.post(url, {"answer": "7" * 200_000}, format="json").status_code == 413
    assert [api.post(url).status_code for _ in range(MAX_ACTIVE_RUNS + 1)] == [202] * MAX_ACTIVE_RUNS + [409]


def test_report_links_findings_to_tasks_and_probes(make_api_client, reviewer, tasks):
    api = make_api_client(reviewer)
    assert run_and_get_job(api, api.post("/api/v1/batches/tasks/audit/"))["state"] == "done"
    report = api.get("/api/v1/batches/tasks/audit/").json()
    assert (report["total"], report["counts"]["unsolvable"], report["shares"]["unsolvable"]) == (3, 1, 0.5)
    [task_data] = api.get("/api/v1/batches/tasks/tasks/?show=unsolvable").json()["tasks"]
    detail = api.get(f"/api/v1/items/{task_data['item']}/task/").json()
    assert (detail["path"], detail["expected_answer"]) == ("spaced", "1, 2")
    assert {"name": "picture.png", "size": 5, "text": None} in detail["files"]
    finding = detail["audit"]["findings"][0]
    assert (finding["code"], finding["probes"][0]["output"]) == ("unsolvable", "The file holds 1,2\n")
    assert unpack_bundle(b"".join(api.get(f"/api/v1/items/{task_data['item']}/task/bundle/"))) == INNER_SPACE_TASK


def test_the_list_is_paged_by_row(make_api_client, reviewer, tasks, monkeypatch):
    monkeypatch.setattr("sandbox.verifiers.audit.api.PAGE_SIZE", 2)
    pages = [make_api_client(reviewer).get(f"/api/v1/batches/tasks/tasks/?start={start}").json() for start in (0, 2)]
    assert [(len(page["tasks"]), page["next_start"]) for page in pages] == [(2, 2), (1, None)]
    assert make_api_client(reviewer).get("/api/v1/batches/tasks/tasks/?show=nonsense").status_code == 400


def test_a_later_version_of_an_item_has_the_same_task(tasks):
    assert (
        get_item_task(Item.objects.create(batch_id=tasks[1].batch_id, row=1, version=1, has_answer=False)) == tasks[1]
    )


def test_panels_are_empty_without_tasks(make_client, reviewer):
    item = make_batch().items.first()
    client = make_client(reviewer)
    assert client.get(f"/items/{item.pk}/task/panel/").content == b""
    assert client.get("/batches/sums/audit/panel/").content == b""
    assert b"has no tasks" in client.get("/batches/sums/audit/").content
    assert client.get(f"/items/{item.pk}/task/").status_code == 404
