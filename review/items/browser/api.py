from typing import Any

from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.models import Item
from annotator.labelling.api import ServedItemSerializer, serialize_served_item
from annotator.labelling.visibility import (
    Access,
)
from annotator.taxonomy import LABEL_COLUMNS
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, build_query_parameters
from mathvet.web.forms import clean_form
from review.decisions.api import BallotSerializer
from review.items.browser.filters import ItemFilterForm
from review.items.browser.item_detail import load_item_for_user
from review.items.browser.listing import list_items

PAGE_SIZE = 200


class StandingSerializer(serializers.ModelSerializer):
    class Meta:
        model = Item
        extra_kwargs = {"basis": {"allow_blank": True}, "fate": {"allow_blank": True}}
        fields = ["status", "basis", "fate", *LABEL_COLUMNS]


class ListedItemSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    row = serializers.IntegerField(allow_null=True, help_text="Null while it could identify a hidden check.")
    version = serializers.IntegerField()
    question = serializers.CharField()
    answer = serializers.CharField(allow_null=True)
    reference_answer = serializers.CharField(allow_null=True)
    verdict = StandingSerializer(allow_null=True, help_text="Null while you could still vote on the item.")


class ItemPageSerializer(serializers.Serializer):
    items = ListedItemSerializer(many=True)
    next_start = serializers.IntegerField(allow_null=True)


class ItemSerializer(ListedItemSerializer, ServedItemSerializer):
    votes = BallotSerializer(many=True, allow_null=True)
    revision = serializers.IntegerField(allow_null=True, help_text="For a reviewer, to decide or reopen the item.")


def _serialize_list_item(item: Item, labels_visible: bool, row_visible: bool) -> dict[str, Any]:
    texts = {field_name: getattr(item.content, field_name) for field_name in ("question", "answer", "reference_answer")}
    return {
        "id": item.pk,
        "row": item.row if row_visible else None,
        "version": item.version,
        **texts,
        "verdict": item if labels_visible else None,
    }


@api_endpoint("GET", Role.ANNOTATOR, responses=ItemPageSerializer, parameters=build_query_parameters(ItemFilterForm))
def list_batch_items(request: ApiRequest, name: str) -> Response:
    """The items that match. Pass `next_start` as `start` until it is null; a search may give an empty page first.

    Filtering by labels, or `labels=1`, shows a reviewer the labels, and they can no longer vote on what is listed.
    """
    listing = list_items(
        request.user, get_batch(request.user, name), clean_form(ItemFilterForm(request.query_params)), PAGE_SIZE
    )
    serialized_items = [_serialize_list_item(row.item, row.labels_shown, row.row_shown) for row in listing.lines]
    return Response(ItemPageSerializer({"items": serialized_items, "next_start": listing.next_start}).data)


@api_endpoint("GET", Role.ANNOTATOR, responses=ItemSerializer)
def get_item_detail(request: ApiRequest, item_id: int) -> Response:
    """An item, with its verdict and votes unless you could still vote on it."""
    return _build_detail_response(request, item_id, Access.BROWSE)


@api_endpoint("POST", Role.REVIEWER, responses=ItemSerializer)
def reveal_item_labels(request: ApiRequest, item_id: int) -> Response:
    """Give up your vote on an item, and get its labels."""
    return _build_detail_response(request, item_id, Access.REQUEST)


def _build_detail_response(request: ApiRequest, item_id: int, access: Access) -> Response:
    item, revealed, row_shown, revision = load_item_for_user(request.user, item_id, access)
    fields = serialize_served_item(item.content) | _serialize_list_item(item, bool(revealed), row_shown)
    return Response(ItemSerializer(fields | {"votes": revealed.votes if revealed else None, "revision": revision}).data)
