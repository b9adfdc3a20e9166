"""waitress (one process) and gunicorn (several) read a request alike."""

import http.client
import json

import pytest
import requests

from tests.deployment.installation import write_rows

pytestmark = pytest.mark.no_database


@pytest.mark.parametrize("process_count", [1, 2], ids=["waitress", "gunicorn"])
def test_chunked_bodies_and_size_limits(make_installation, redis, tmp_path, process_count):
    site = make_installation(CELERY_BROKER_URL=redis.url)
    site.run_command("import", write_rows(tmp_path / "rows.jsonl", 1), "--batch", "sums")
    token = (client := site.create_user_client("boss", "admin")).token
    site.start_server("--processes", process_count)
    headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}

    def send_chunked(values):
        body, url = json.dumps(values).encode(), f"{site.url}/api/v1/batches/sums/settings/"
        return requests.patch(url, iter([body[:5], body[5:]]), headers=headers, timeout=60)

    assert send_chunked({"raters": 5}).json()["raters"] == 5
    assert send_chunked({"name": "x" * 17 * 2**20}).status_code == 413
    statuses = [client("GET", "batches/sums/items/?" + "&" * length).status_code for length in (6000, 9000)]
    assert statuses == [200, 414]

    connection = http.client.HTTPConnection("127.0.0.1", site.port, timeout=60)
    connection.request("POST", "/api/v1/batches/sums/import/", headers=headers | {"Content-Length": str(9 * 2**30)})
    assert connection.getresponse().status == 413
    connection.close()
