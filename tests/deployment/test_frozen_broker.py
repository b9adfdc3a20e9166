import time

import pytest

from mathvet.jobs.broker import PUBLISH_PAUSE_SECONDS
from tests.deployment.installation import write_rows

pytestmark = pytest.mark.no_database


def test_frozen_redis_does_not_hang_requests(make_installation, redis, tmp_path):
    site, path = make_installation(CELERY_BROKER_URL=redis.url), write_rows(tmp_path / "rows.jsonl", 5)
    admin = site.create_user_client("boss", "admin")
    site.start_server()
    site.start_worker()
    admin.wait_for_job(admin.upload_file("before", path))
    jobs = []
    with redis.suspend_process():
        for name in ("open-connection", "new-connection"):
            start_time = time.monotonic()
            jobs.append(admin.upload_file(name, path))
            assert time.monotonic() - start_time < 10
            time.sleep(PUBLISH_PAUSE_SECONDS)
    assert [admin.wait_for_job(job)["imported"] for job in jobs] == [5, 5]
