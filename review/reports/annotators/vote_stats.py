"""Each user's vote count and median time per vote. Both are read from one index."""

from itertools import batched
from typing import NamedTuple

from django.db import connection
from django.db.models import Count, QuerySet

from annotator.batches.models import Batch
from annotator.labelling.models import Vote

_USERS_PER_STATEMENT = 200
# SQLite has no median function, and PostgreSQL's sorts every vote. This scans the index to the middle one or two rows.
_MEDIAN_SQL = """(SELECT avg(seconds) FROM (
    SELECT seconds FROM annotator_vote WHERE batch_id = %s AND annotator_id = %s AND seconds IS NOT NULL
    ORDER BY seconds LIMIT %s OFFSET %s) middle)"""


class VoteStats(NamedTuple):
    votes: int = 0
    median_seconds: float | None = None  # None if no vote has a duration, as with imported votes


def compute_vote_stats_by_user(batch: Batch, votes: QuerySet[Vote]) -> dict[int, VoteStats]:
    """Return the statistics of `votes` by user id. Votes of every kind count, so that the numbers reveal no hidden
    check.
    """
    counts = votes.values_list("annotator").annotate(Count("pk"), Count("seconds")).order_by()
    stats_by_user: dict[int, VoteStats] = {}
    for chunk in batched(counts, _USERS_PER_STATEMENT):
        parameter_rows = [
            (batch.pk, user_id, 2 - timed_count % 2, max(0, timed_count - 1) // 2) for user_id, _, timed_count in chunk
        ]
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT " + ", ".join([_MEDIAN_SQL] * len(chunk)),
                [parameter for row in parameter_rows for parameter in row],
            )
            medians = cursor.fetchone()
        stats_by_user |= {
            user_id: VoteStats(vote_count, median)
            for (user_id, vote_count, _), median in zip(chunk, medians, strict=True)
        }
    return stats_by_user
