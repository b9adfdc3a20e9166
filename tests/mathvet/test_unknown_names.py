import pytest

from tests.factories import make_batch


@pytest.mark.parametrize(
    ("method", "path", "body", "unknown_name"),
    [
        ("get", "batches/sums/items/?stauts=open", None, "stauts"),
        ("get", "batches/?state=archived", None, "state"),
        ("patch", "batches/sums/settings/", {"rater": 5}, "rater"),
        ("post", "batches/sums/judge/?limit=5", {"task": "answer_detection"}, "limit"),
        ("post", "batches/sums/judge/", {"task": "answer_detection", "limt": 5}, "limt"),
        ("post", "batches/sums/next/", {"count": 5}, "count"),
    ],
)
def test_api_refuses_unknown_parameters_and_fields(admin, make_api_client, method, path, body, unknown_name):
    make_batch(1)
    response = getattr(make_api_client(admin), method)(f"/api/v1/{path}", body)
    assert (response.status_code, list(response.data["fields"])) == (400, [unknown_name])


def test_api_accepts_what_it_returned(admin, make_api_client):
    make_batch(1)
    api = make_api_client(admin)
    [batch] = api.get("/api/v1/batches/").json()
    assert api.patch("/api/v1/batches/sums/settings/", batch | {"raters": 2}).data["raters"] == 2
