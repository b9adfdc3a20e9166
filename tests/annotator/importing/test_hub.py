"""Test Hub imports with the real client library against a mock Hub server on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from django.core.management import CommandError

from annotator.models import Batch, Content, Import
from tests.factories import run_jobs

MAIN_SHA, CONVERTED_SHA = "a" * 40, "b" * 40
CARD = {
    "configs": [
        {"config_name": "main", "data_files": [{"split": s, "path": f"main/{s}-*"} for s in ("train", "test")]},
        {"config_name": "hard", "data_files": "hard.jsonl"},
    ]
}
DATASETS = {
    "team/carded": (CARD, ["main/train-0.jsonl", "main/train-1.jsonl", "main/test-0.jsonl", "hard.jsonl"]),
    "team/plain": (None, ["README.md", "dataset_infos.json", "data/train.jsonl", "data/val_1.jsonl"]),
    "team/single": (None, ["rows.jsonl"]),
    "team/scripted": (None, ["scripted.py"]),
    "team/large": (None, ["large.py"]),
    "team/zipped": (None, ["train-0.jsonl", "train-1.zip"]),
}
CONVERTED_FILES = {"team/scripted": ["default/test/0000.jsonl"], "team/large": ["default/partial-train/0000.jsonl"]}


class HubRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        name = "/".join(path.partition("/datasets/")[2].split("/")[:2])
        if name not in DATASETS:
            return self.write_response(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if "/resolve/" in path:
            body = json.dumps({"question": path.split("/", 6)[6]}).encode()
            return self.write_response(
                200, body, {"ETag": hashlib.sha1(body).hexdigest(), "X-Repo-Commit": path.split("/")[5]}
            )
        (card, files), sha = DATASETS[name], MAIN_SHA
        if path.endswith("refs/convert/parquet"):
            if name not in CONVERTED_FILES:
                return self.write_response(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
            files, sha = CONVERTED_FILES[name], CONVERTED_SHA
        info = {"id": name, "sha": sha, "cardData": card, "siblings": [{"rfilename": f, "size": 30} for f in files]}
        return self.write_response(200, json.dumps(info).encode(), {})

    do_HEAD = do_GET

    def write_response(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub_server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 10)
        yield server
        server.shutdown()


def list_questions():
    return list(Content.objects.order_by("item__row").values_list("question", flat=True))


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        ("hf:team/carded --config main --split train", ["main/train-0.jsonl", "main/train-1.jsonl"]),
        ("hf://datasets/team/carded --config hard", ["hard.jsonl"]),
        ("hf:team/plain --split validation", ["data/val_1.jsonl"]),
        ("https://huggingface.co/datasets/team/single", ["rows.jsonl"]),
        ("hf:team/scripted", ["default/test/0000.jsonl"]),
        ("hf:team/large --split partial-train", ["default/partial-train/0000.jsonl"]),
    ],
)
def test_split_shards_are_imported_in_order(run_command, arguments, files):
    run_command("import", *arguments.split(), "--batch", "sums")
    assert list_questions() == files


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hf:team/carded", "configs: main, hard"),
        ("hf:team/carded --config main --split dev", "splits: train, test"),
        ("hf:team/plain --config other", "configs: default"),
        ("hf:team/large", "only the start of this split.*partial-train"),
        ("hf:team/large --split train", "only the start of this split.*partial-train"),
        ("hf:team/zipped", "zip archives"),
        ("hf:team/absent", "no open dataset called team/absent"),
        ("hf:a/b/c", "not a dataset's name"),
    ],
)
def test_ambiguous_dataset_error_lists_choices(run_command, arguments, message):
    with pytest.raises(CommandError, match=message):
        run_command("import", *arguments.split(), "--batch", "sums")
    assert not Batch.objects.exists()


def test_unreachable_hub_is_reported(run_command, hub_server):
    hub_server.shutdown()
    hub_server.server_close()
    with pytest.raises(CommandError, match="could not be reached"):
        run_command("import", "hf:team/single", "--batch", "sums")


def test_import_page_downloads_and_previews_dataset(make_client, admin):
    client = make_client(admin)
    url = client.post("/imports/new/", {"name": "sums", "dataset": "team/carded", "config": "hard"}).url
    run_jobs()
    assert "hard.jsonl" in client.get(url).text
    client.post(url)
    run_jobs()
    assert list_questions() == ["hard.jsonl"]
    assert Import.objects.get().name == "team/carded (hard, train, aaaaaaaa)"
