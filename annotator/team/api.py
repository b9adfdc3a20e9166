from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.access import get_item
from annotator.items.serializers import ItemRevisionSerializer
from annotator.team import actions
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data


@api_endpoint("PUT DELETE", Role.REVIEWER, request=ItemRevisionSerializer)
def set_gold(request: ApiRequest, item_id: int) -> Response:
    """PUT marks a decided item as gold, and DELETE takes it out of the gold set."""
    item, fields = get_item(request.user, item_id), validate_data(ItemRevisionSerializer, request.data)
    actions.set_gold(item, request.method == "PUT", by=request.user, **fields)
    return Response(status=204)


@api_endpoint("PUT DELETE", Role.ADMIN)
def set_paused(request: ApiRequest, name: str, user_id: int) -> Response:
    """PUT pauses a person in this batch. DELETE lets them resume, or take a failed qualification again."""
    batch, user = get_batch(request.user, name), actions.get_visible_user(request.user, user_id)
    actions.set_paused(batch, user, request.method == "PUT", by=request.user)
    return Response(status=204)


@api_endpoint("PUT DELETE", Role.ADMIN, responses={202: JobSerializer})
def set_votes_aside(request: ApiRequest, name: str, user_id: int) -> Response:
    """PUT sets a person's votes in this batch aside, and DELETE brings them back. A job recounts the items."""
    batch, user = get_batch(request.user, name), actions.get_visible_user(request.user, user_id)
    return build_accepted_response(actions.set_votes_aside(batch, user, request.method == "PUT", by=request.user))
