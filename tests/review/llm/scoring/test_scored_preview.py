from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from tests.factories import make_batch, run_jobs


def test_the_preview_of_a_scored_upload_does_not_offer_to_read_the_deleted_file(admin, client, monkeypatch):
    monkeypatch.setattr("review.llm.scoring.views.JOB_WAIT_TIMEOUT_SECONDS", 0)
    client.force_login(admin)
    upload = SimpleUploadedFile("predictions.jsonl", b'{"row": 0, "result": "correct"}\n')
    data = {"task": "question_detection", "model": "judge", "upload": upload}
    preview_url = client.post(reverse("predictions-upload", args=[make_batch(1).name]), data).url
    assert "Read the file again" in client.get(preview_url).text

    client.post(preview_url)
    run_jobs()
    html = client.get(preview_url).text
    assert "The file is no longer on the server." in html
    assert "Read the file again" not in html
