from rest_framework import serializers
from rest_framework.response import Response

from annotator.items.access import get_item
from annotator.items.serializers import ItemRevisionSerializer
from annotator.labelling.forms import JudgementSerializer, build_labels
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.decisions import actions


class BallotSerializer(JudgementSerializer):
    kind = serializers.CharField()


class ReopeningSerializer(ItemRevisionSerializer):
    reopen = serializers.BooleanField(default=False, help_text="If the item is not in review, replace its verdict.")


class DecisionSerializer(JudgementSerializer, ReopeningSerializer):
    pass


class UnresolvedSerializer(ReopeningSerializer):
    note = serializers.CharField(default="", allow_blank=True)


@api_endpoint("PUT", Role.REVIEWER, request=DecisionSerializer, responses=JudgementSerializer)
def submit_decision(request: ApiRequest, item_id: int) -> Response:
    """Decide an item that is in review or, with `reopen`, any item."""
    fields = validate_data(DecisionSerializer, request.data)
    decision = actions.decide_item(
        get_item(request.user, item_id),
        request.user,
        build_labels(fields),
        fields["note"],
        revision=fields.get("revision"),
        reopen=fields["reopen"],
    )
    return Response(JudgementSerializer(decision).data)


@api_endpoint("POST", Role.REVIEWER, request=UnresolvedSerializer)
def mark_unresolved(request: ApiRequest, item_id: int) -> Response:
    """Close an item in review with no verdict."""
    fields = validate_data(UnresolvedSerializer, request.data)
    actions.decide_item(get_item(request.user, item_id), request.user, actions.UNRESOLVED, **fields)
    return Response(status=204)


@api_endpoint("POST", Role.REVIEWER, request=ItemRevisionSerializer)
def reopen_item(request: ApiRequest, item_id: int) -> Response:
    """Withdraw an item's verdict and put it in review."""
    fields = validate_data(ItemRevisionSerializer, request.data)
    actions.reopen_item(get_item(request.user, item_id), request.user, **fields)
    return Response(status=204)
