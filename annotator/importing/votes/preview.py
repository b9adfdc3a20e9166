"""Shows the first votes of a file beside their items' texts, and each rater's account. It shows no stored label."""

from typing import Any

from django.utils.translation import gettext as _

from annotator.importing.files import provide_import_path
from annotator.importing.item_texts import get_item_excerpts
from annotator.importing.models import Import
from annotator.importing.votes.vote_file import VoteFile

PREVIEW_VOTE_COUNT = 10
MAX_CHECKED_ROWS = 50_000


def build_vote_preview(run: Import) -> dict[str, Any]:
    with provide_import_path(run) as path:
        file = VoteFile(run, path)
        file.check_file(lambda _done, _total: None, MAX_CHECKED_ROWS)
        chunk = next(file.iter_chunks())
    votes = chunk.votes[:PREVIEW_VOTE_COUNT]
    excerpts = get_item_excerpts(file.batch, {vote.item.row for vote in votes})
    notes = [*file.read_context.notes, file.describe_match()]
    if file.vote_count_by_rater.total() >= MAX_CHECKED_ROWS:
        notes.append(
            _("The preview covers the first %(count)d rows. The import checks all.") % {"count": MAX_CHECKED_ROWS}
        )
    return {
        "match": file.match,
        "notes": notes,
        "raters": [
            {
                "name": name,
                "account": match.username,
                "is_new": match.user_id is None,
                "row_count": file.vote_count_by_rater[name],
            }
            for name, match in file.raters.items()
        ],
        "votes": [
            {
                "line": vote.row.line,
                "rater": vote.rater,
                "labels": vote.labels.to_columns(),
                "note": vote.note,
                "item": excerpts[vote.item.row],
            }
            for vote in votes
        ],
        "rejections": [
            {"line": row.line, "reason": row.reason} for row in sorted(chunk.rejections)[:PREVIEW_VOTE_COUNT]
        ],
    }
