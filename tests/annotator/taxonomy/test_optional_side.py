"""A side needs only its row: `optional_side/scenarios.py` runs on a copy of `annotator` whose table has one more."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[3]
OPTIONAL_SIDE_DIRECTORY = Path(__file__).with_name("optional_side")


@pytest.mark.no_database
def test_side_added_to_table_works_everywhere(tmp_path):
    shutil.copytree(REPOSITORY_ROOT / "annotator", tmp_path / "annotator")
    with (tmp_path / "annotator/taxonomy/sides.py").open("a") as table:
        table.write((OPTIONAL_SIDE_DIRECTORY / "row.py.txt").read_text())
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "DATABASE_"))}
    options = ["-q", "--no-migrations", "-p", "no:cacheprovider", "-o", "django_find_project=false"]
    options += ["-o", f"pythonpath='{tmp_path}' ."]
    result = subprocess.run(
        [sys.executable, "-P", "-m", "pytest", *options, OPTIONAL_SIDE_DIRECTORY / "scenarios.py"],
        cwd=REPOSITORY_ROOT,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
