"""Operations on a few items must not scan the batch. Cost is measured in SQLite VM steps, not in time."""

import pytest
from django.db import connection

from annotator.flags.queries import get_flagged_items
from annotator.items.pagination import get_page
from annotator.labelling.flagging import NewFlag, replace_flags
from sandbox.evidence.models import EVIDENCE
from tests.factories import CORRECT, make_batch, make_vote

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="Counts the steps of SQLite's virtual machine")


def count_sqlite_steps(action):
    """Call `action`, and return the number of steps (in tens) and its result."""
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 10)
    try:
        result = action()
    finally:
        connection.connection.set_progress_handler(None, 0)
    return len(steps), result


@pytest.mark.parametrize("operation", ["import votes", "open an item", "agreement"])
def test_sqlite_step_count_is_independent_of_batch_size(
    operation, admin, annotators, run_command, make_client, make_api_client, tmp_path
):
    client, api_client, votes_path = make_client(admin), make_api_client(admin), tmp_path / "votes.csv"
    votes_path.write_text("row,rater,label\n" + "".join(f"{row},annotator-2,unrealistic\n" for row in range(50)))

    def count_steps_for_size(size):
        batch = make_batch(size, name=f"of-{size}")
        make_vote(item := batch.items.earliest("row"), annotators[0], CORRECT)
        step_count, result = count_sqlite_steps(
            {
                "import votes": lambda: run_command("import_votes", votes_path, "--batch", batch.name),
                "open an item": lambda: client.get(item.get_absolute_url()),
                "agreement": lambda: api_client.get(f"/api/v1/batches/{batch.name}/agreement/"),
            }[operation]
        )
        if operation == "import votes":
            assert batch.votes.count() == 51
        else:
            assert result.status_code == 200
            assert ("What is" if operation == "open an item" else '"kappa"') in result.content.decode()
        return step_count

    baseline_steps = count_steps_for_size(100)
    assert count_steps_for_size(4000) < 1.3 * baseline_steps


@pytest.mark.django_db
def test_storing_counting_and_listing_flags_does_not_scan_the_batch():
    def count_steps_for_size(size):
        batch = make_batch(size, name=f"of-{size}", suspects_first=True)
        flags_by_item = {pk: [NewFlag("code_fails")] for pk in batch.items.values_list("pk", flat=True)[:5]}
        flagged_items = get_flagged_items(batch, "code_fails")

        def store_and_read_flags():
            replace_flags(EVIDENCE, flags_by_item)
            return flagged_items.count(), len(get_page(flagged_items, 0, 50).entries)

        step_count, item_counts = count_sqlite_steps(store_and_read_flags)
        assert item_counts == (5, 5)
        return step_count

    baseline_steps = count_steps_for_size(100)
    assert count_steps_for_size(4000) < 1.3 * baseline_steps
