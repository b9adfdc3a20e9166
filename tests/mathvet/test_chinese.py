import shutil
import subprocess
from pathlib import Path

import polib
import pytest

from tests.factories import make_batch
from tests.live_server import MANAGE_COMMAND

REPOSITORY_ROOT = Path(__file__).parents[2]
CATALOG_PATH = Path("mathvet/locale/zh_Hans/LC_MESSAGES/django.po")


def get_translations(catalog):
    return {entry.msgid: entry.msgstr or entry.msgstr_plural.get(0) for entry in catalog}


@pytest.mark.no_database
def test_every_message_is_translated_and_compiled(tmp_path):
    """If this fails, run `make messages`, translate what is new, and run it again."""
    if not shutil.which("xgettext"):
        pytest.skip("gettext is not installed")
    for directory in ("mathvet", "annotator", "sandbox", "review", "templates"):
        shutil.copytree(REPOSITORY_ROOT / directory, tmp_path / directory, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(MANAGE_COMMAND[1], tmp_path)
    subprocess.run(
        [MANAGE_COMMAND[0], "manage.py", "makemessages", "-l", "zh_Hans", "--no-obsolete"], cwd=tmp_path, check=True
    )
    extracted_catalog = polib.pofile(str(tmp_path / CATALOG_PATH))
    assert [entry.msgid for entry in extracted_catalog if not entry.translated()] == []
    assert (
        get_translations(polib.mofile(str(REPOSITORY_ROOT / CATALOG_PATH.with_suffix(".mo")))).items()
        >= get_translations(extracted_catalog).items()
    )


def test_pages_and_errors_use_selected_language(annotators, make_client):
    make_batch(1)
    client = make_client(annotators[0])
    client.post("/language/", {"language": "zh-hans"})
    assert "条件缺失" in client.get("/batches/sums/label/").text
    assert "没有名为“other”的批次" in client.get("/batches/other/label/").text
