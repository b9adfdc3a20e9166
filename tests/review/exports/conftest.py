import pytest

from annotator.taxonomy import Labels
from review.decisions.actions import decide_item
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.reviews import accept_fix, drop_item, revert_fix
from tests.factories import COMPUTING_ERROR, CONTRADICTION, CORRECT, LOGIC_ERROR, make_batch, make_vote, make_votes


@pytest.fixture(autouse=True)
def isolated_storage(settings, tmp_path):
    """Use a separate storage directory per test: ids repeat across tests, so stored file names would collide."""
    settings.MATHVET_HOME = tmp_path / "home"
    settings.MATHVET_HOME.mkdir()
    settings.MEDIA_ROOT = settings.MATHVET_HOME / "files"


@pytest.fixture
def run_export(run_command, tmp_path):
    """Return a function that runs the export command and returns (output path, report notes)."""

    def export_batch(format, *options, batch="sums", out=None):
        out = out or tmp_path / f"out.{format}"
        return out, run_command("export", "--batch", batch, "--format", format, "--out", out, *options)["notes"]

    return export_batch


@pytest.fixture
def reviewed_batch(annotators, reviewer, admin):
    """A batch with a row in each state."""
    batch = make_batch(9)
    items = list(batch.items.order_by("row"))

    def apply_fix(item, **edit):
        item.refresh_from_db()
        return accept_fix(propose_fix(edit_fix(start_fix(item, admin), admin, Edit(**edit)), admin), reviewer)

    make_votes(items[0], annotators, CORRECT)
    make_votes(items[1], annotators, CORRECT, COMPUTING_ERROR, LOGIC_ERROR)
    decide_item(items[1], reviewer, Labels("correct", "logic_error", 2, True), "The method is wrong.")
    make_votes(items[2], annotators, COMPUTING_ERROR)
    apply_fix(items[2], answer="It is $3$.", note="Added again.")
    make_votes(items[3], annotators, CONTRADICTION)
    make_vote(
        apply_fix(items[3], question="What is $2 + 2$?").result, annotators[0], CORRECT
    )  # its answer awaits more votes
    make_votes(items[4], annotators, CONTRADICTION)
    drop_item(items[4], reviewer, "Beyond repair.")
    make_votes(items[5], annotators, COMPUTING_ERROR)
    revert_fix(apply_fix(items[5], answer="A fix that was taken back."), reviewer)
    make_votes(items[6], annotators, CORRECT, CORRECT, LOGIC_ERROR)
    make_vote(items[7], annotators[0], CORRECT, "Looks fine.")
    return batch
