from concurrent.futures import ThreadPoolExecutor

import pytest

from mathvet.db import request_priority

pytestmark = pytest.mark.no_database

ROW_COUNT = 10_000


def process_rows():
    return len([request_priority.yield_to_requests() for _ in range(ROW_COUNT)])


def test_job_yields_to_request_unless_request_waits_for_job(monkeypatch):
    monkeypatch.setattr(request_priority, "MAX_PAUSE_SECONDS", 60)
    with ThreadPoolExecutor(1) as executor, request_priority.mark_request_thread():
        job = executor.submit(process_rows)
        with pytest.raises(TimeoutError):
            job.result(timeout=0.2)
        with request_priority.mark_request_thread(False):
            assert job.result(timeout=30) == ROW_COUNT


def test_job_progresses_under_continuous_requests():
    with ThreadPoolExecutor(1) as executor, request_priority.mark_request_thread():
        assert executor.submit(process_rows).result(timeout=30) == ROW_COUNT
