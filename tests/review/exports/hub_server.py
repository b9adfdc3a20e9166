"""A mock Hub server on loopback that implements the HTTP endpoints used by a Git LFS push."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_madeUpForTheTests0123456789"


@dataclass
class Repository:
    private: bool
    files: dict = field(default_factory=lambda: {".gitattributes": b""})
    commit_count: int = 0

    @property
    def head_sha(self):
        return f"{self.commit_count:040x}"


class MockHubServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.blobs = {}, {}
        self.rejects_commits = False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def create_repository(self, body):
        name = f"{body['organization']}/{body['name']}"
        status = 409 if name in self.repositories else 200
        assert body["type"] == "dataset"
        self.repositories.setdefault(name, Repository(body["visibility"] == "private"))
        return status, {"url": f"{self.url}/datasets/{name}"}

    def get_repository_info(self, name):
        repository = self.repositories[name]
        siblings = [{"rfilename": path} for path in repository.files]
        return 200, {"id": name, "private": repository.private, "sha": repository.head_sha, "siblings": siblings}

    def handle_preupload(self, name, body):
        def describe_upload(path):
            data, is_lfs = self.repositories[name].files.get(path), path.endswith(".parquet")
            oid = data and (hashlib.sha256(data) if is_lfs else hashlib.sha1(b"blob %d\0%b" % (len(data), data)))
            mode = "lfs" if is_lfs else "regular"
            return {"path": path, "uploadMode": mode, "shouldIgnore": False, "oid": oid and oid.hexdigest()}

        return 200, {"files": [describe_upload(file["path"]) for file in body["files"]]}

    def handle_lfs_batch(self, body):
        upload_actions = [
            blob | {"actions": {"upload": {"href": f"{self.url}/lfs/{blob['oid']}"}}} for blob in body["objects"]
        ]
        return 200, {"transfer": "basic", "objects": upload_actions}

    def create_commit(self, name, lines):
        repository = self.repositories[name]
        assert lines[0]["value"]["parentCommit"] == repository.head_sha
        for kind, value in ((line["key"], line["value"]) for line in lines[1:]):
            if kind == "deletedFile":
                del repository.files[value["path"]]
            else:
                data = self.blobs[value["oid"]] if kind == "lfsFile" else base64.b64decode(value["content"])
                repository.files[value["path"]] = data
        repository.commit_count += 1
        return 200, {
            "commitUrl": f"{self.url}/datasets/{name}/commit/{repository.head_sha}",
            "commitOid": repository.head_sha,
        }


class _RequestHandler(BaseHTTPRequestHandler):
    def handle_api_request(self):
        status, response_body = self.dispatch_request(
            self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        )
        data = json.dumps(response_body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = handle_api_request

    def dispatch_request(self, hub, data):
        path = self.path.partition("?")[0]
        if path.startswith("/lfs/"):
            hub.blobs[hashlib.sha256(data).hexdigest()] = data
            return 200, {}
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"error": "Invalid credentials in Authorization header"}
        if path == "/api/repos/create":
            return hub.create_repository(json.loads(data))
        if path == "/api/validate-yaml":
            return 200, {}
        if path.endswith("/info/lfs/objects/batch"):
            return hub.handle_lfs_batch(json.loads(data))
        name, operation = re.fullmatch(r"/api/datasets/([^/]+/[^/]+)/?([^/]*).*", path).groups()
        if operation == "preupload":
            return hub.handle_preupload(name, json.loads(data))
        if operation == "commit" and hub.rejects_commits:
            return 400, {"error": f"Cannot commit for {self.headers['Authorization']}"}
        if operation == "commit":
            return hub.create_commit(name, [json.loads(line) for line in data.splitlines()])
        return hub.get_repository_info(name)

    def log_message(self, *_):
        pass
