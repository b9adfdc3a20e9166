from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items import lifecycle
from annotator.items.access import get_item
from annotator.labelling.api import ServedItemSerializer, serialize_served_item
from annotator.labelling.visibility import reveal_labels
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.decisions import actions
from review.decisions.api import BallotSerializer
from review.items.browser.api import StandingSerializer
from review.items.browser.filters import MAX_ITEM_ID
from review.items.browser.selection import SelectionSerializer, build_api_selection


class QueueSerializer(SelectionSerializer):
    since = serializers.DateTimeField(
        default=None, help_text="Also serve the selection's open items, and those decided before this time."
    )
    after = serializers.IntegerField(
        default=None, min_value=1, max_value=MAX_ITEM_ID, help_text="Pass on this item id, and continue after it."
    )


class ItemInReviewSerializer(ServedItemSerializer):
    reason = serializers.CharField(allow_blank=True)
    verdict = StandingSerializer(help_text="Unless its status is review, decide the item with `reopen`.")
    votes = BallotSerializer(many=True)
    revision = serializers.IntegerField()


@api_endpoint("POST", Role.REVIEWER, request=QueueSerializer, responses={200: ItemInReviewSerializer, 204: None})
def claim_review_item(request: ApiRequest, name: str) -> Response:
    """Lease the next item to decide, with its votes and no names; 204 when none is left.

    With `items` or `filters`, the queue is that selection, in the order of rows, including its settled items.
    """
    batch, fields = get_batch(request.user, name), validate_data(QueueSerializer, request.data)
    scope = None
    if "items" in fields or "filters" in fields:
        scope = actions.QueueScope(build_api_selection(request.user, batch, fields).get_items(), fields["since"])
    after = get_item(request.user, fields["after"]) if fields["after"] else None
    item = actions.claim_next_item(batch, request.user, after=after, scope=scope)
    if item is None:
        return Response(status=204)
    votes = BallotSerializer(reveal_labels(request.user, [item])[item.pk].anonymous_votes, many=True).data
    return Response(
        {
            **serialize_served_item(item.content),
            "reason": item.reason,
            "verdict": StandingSerializer(item).data,
            "votes": votes,
            "revision": lifecycle.get_revision(item),
        }
    )
