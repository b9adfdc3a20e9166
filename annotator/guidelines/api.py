from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.guidelines import actions
from annotator.items.access import get_item
from annotator.items.serializers import ItemRevisionSerializer
from mathvet.revisions import compute_revision
from mathvet.roles import Role, check_role
from mathvet.web.api import ApiRequest, api_endpoint, build_revision_field, validate_data


class GuidelinesSerializer(serializers.Serializer):
    text = serializers.CharField(allow_blank=True, trim_whitespace=False)
    revision = build_revision_field()
    precedents = serializers.ListField(child=serializers.IntegerField(), read_only=True, help_text="Item ids.")


@api_endpoint("GET PUT", Role.ANNOTATOR, request=GuidelinesSerializer, responses=GuidelinesSerializer)
def get_or_update_guidelines(request: ApiRequest, name: str) -> Response:
    """A batch's guidelines. Replacing them takes a reviewer."""
    if request.method == "PUT":
        check_role(request.user, Role.REVIEWER)
    batch = get_batch(request.user, name)
    if request.method == "PUT":
        actions.save_guidelines(batch, by=request.user, **validate_data(GuidelinesSerializer, request.data))
    precedent_ids = [item.pk for item in actions.list_precedents(batch, request.user)]
    return Response(
        {"text": batch.guidelines, "revision": compute_revision(batch.guidelines), "precedents": precedent_ids}
    )


@api_endpoint("PUT DELETE", Role.REVIEWER, request=ItemRevisionSerializer)
def update_precedent(request: ApiRequest, item_id: int) -> Response:
    """PUT pins a decided item in the guidelines as a precedent for its label, and DELETE unpins it."""
    item, fields = get_item(request.user, item_id), validate_data(ItemRevisionSerializer, request.data)
    actions.set_precedent(item, request.method == "PUT", by=request.user, **fields)
    return Response(status=204)
