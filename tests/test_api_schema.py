"""schemathesis generates requests from the OpenAPI schema. None may cause a server error or a non-
conforming response.
"""

import re
import subprocess
import sys
from pathlib import Path

from mathvet.accounts.actions import create_token
from tests.demo_data import create_demo_data
from tests.live_server import LiveServer

CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"
# These operations would connect to a generated URL, or remove the batch or the access that other requests need.
EXCLUDED_OPERATIONS = [
    "POST /api/v1/endpoints/",
    "POST /api/v1/batches/{name}/delete/",
    "PATCH /api/v1/batches/{name}/settings/",
]


def test_generated_requests_get_schema_conforming_responses(transactional_db, admin, model_server, tmp_path):
    arguments = create_demo_data(admin)[0]
    path_parameters = "".join(f'"path.{name}" = {value!r}\n' for name, value in arguments.items())
    (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{path_parameters}")
    with LiveServer(HF_HUB_OFFLINE="1", HF_ENDPOINT=model_server.url) as site:
        result = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{site.url}/api/v1/schema/"),
                *("--header", f"Authorization: Token {create_token(admin, 'fuzz')}", "--checks", CHECKS),
                *(
                    "--phases",
                    "coverage,fuzzing",
                    "--max-examples",
                    "8",
                    "--seed",
                    "1",
                    "--generation-database",
                    "none",
                ),
                *("--suppress-health-check", "all", "--no-color"),
                *(part for name in EXCLUDED_OPERATIONS for part in ("--exclude-name", name)),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, result.stdout
    assert int(re.search(r"Tested: (\d+)", result.stdout)[1]) > 70
