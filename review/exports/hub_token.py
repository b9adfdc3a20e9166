"""Erases the Hub token of an export once no push needs it."""

from mathvet.jobs.models import Job
from review.exports.models import Export


def delete_token(export_id: int, push_id: int | None) -> None:
    """Erase the token, unless a push later than `push_id` has replaced it."""
    Export.objects.filter(pk=export_id, push=push_id).update(hub_token="")


def delete_unused_tokens() -> None:
    """Erase the tokens of inactive pushes. A push that is cancelled while queued never runs, so it cannot do that."""
    unused_exports = Export.objects.exclude(hub_token="").exclude(push__state__in=Job.ACTIVE)
    for export_id, push_id in unused_exports.values_list("pk", "push"):
        delete_token(export_id, push_id)
