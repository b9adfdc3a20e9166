import pytest

from annotator.models import Vote
from annotator.taxonomy import Labels
from review.decisions.actions import decide_item
from review.reports.annotators import vote_stats
from tests.factories import COMPUTING_ERROR, CONTRADICTION, CORRECT, LOGIC_ERROR, make_batch, make_vote, make_votes


@pytest.fixture
def fetch_records(make_api_client):
    """Return a function that fetches the records that `user` may see in the batch "sums", by username."""
    return lambda user: {
        record["name"]: record for record in make_api_client(user).get("/api/v1/batches/sums/annotators/").json()
    }


def cast_timed_votes(batch, user, durations):
    for item, seconds in zip(batch.items.order_by("row"), durations, strict=False):
        Vote.objects.filter(pk=make_vote(item, user, CORRECT).pk).update(seconds=seconds)


def cast_overruled_votes(annotators, reviewer, votes_and_verdicts):
    """For each (vote, verdict), have the first annotator cast `vote` on an item that is then decided as `verdict`."""
    items = make_batch(len(votes_and_verdicts), raters=2).items.order_by("row")
    for item, (vote, verdict) in zip(items, votes_and_verdicts, strict=True):
        make_votes(item, annotators[:2], vote, CONTRADICTION if vote == verdict else verdict)
        decide_item(item, reviewer, verdict, "Checked by hand.")


@pytest.mark.parametrize(
    ("durations", "expected_median"),
    [([7], 7), ([900, 2, 5], 5), ([10, 1, 900, 3], 6.5), ([None, 8, None, 2], 5), ([0, 0, 4], 0), ([None], None)],
)
def test_median_time_covers_one_users_timed_votes_in_one_batch(
    durations, expected_median, annotators, reviewer, fetch_records, monkeypatch
):
    monkeypatch.setattr(vote_stats, "_USERS_PER_STATEMENT", 2)
    batch = make_batch(4)
    for user, user_durations in zip(annotators, [durations, [40, 60], [30]], strict=True):
        cast_timed_votes(batch, user, user_durations)
    cast_timed_votes(make_batch(4, "other"), annotators[0], [1, 1, 1, 1])

    assert [(record["votes"], record["median_seconds"]) for record in fetch_records(reviewer).values()] == [
        (len(durations), expected_median),
        (2, 50),
        (1, 30),
    ]
    assert fetch_records(annotators[0])["annotator-1"]["median_seconds"] == expected_median


def test_confusions_name_the_first_differing_side_most_frequent_first(annotators, reviewer, fetch_records):
    pairs = [(CORRECT, CONTRADICTION), *[(LOGIC_ERROR, COMPUTING_ERROR)] * 3, *[(COMPUTING_ERROR, LOGIC_ERROR)] * 2]
    cast_overruled_votes(annotators, reviewer, [*pairs, (CORRECT, CORRECT)])
    for viewer in (reviewer, annotators[0]):
        record = fetch_records(viewer)["annotator-1"]
        assert (record["decisions"]["right"], record["decisions"]["total"]) == (1, 7)
        assert record["confusions"] == [
            {"side": "answer", "said": "logic_error", "was": "computing_error", "times": 3},
            {"side": "answer", "said": "computing_error", "was": "logic_error", "times": 2},
            {"side": "question", "said": "correct", "was": "contradictions", "times": 1},
        ]


def test_only_the_five_most_frequent_confusions_are_listed(annotators, reviewer, fetch_records):
    labels = [CORRECT, LOGIC_ERROR, COMPUTING_ERROR]
    pairs = [(vote, verdict) for vote in labels for verdict in labels if vote != verdict]
    cast_overruled_votes(annotators, reviewer, [*pairs, *[(Labels("unrealistic"), CORRECT)] * 2])
    confusions = fetch_records(reviewer)["annotator-1"]["confusions"]
    assert [confusion["times"] for confusion in confusions] == [2, 1, 1, 1, 1]
    assert confusions[0]["said"] == "unrealistic"
