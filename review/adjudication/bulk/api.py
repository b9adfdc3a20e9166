from typing import Any

from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.labelling.forms import JudgementSerializer
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.adjudication.bulk import actions
from review.adjudication.bulk.models import BulkAction
from review.adjudication.bulk.plans import Loss, Plan, SkipReason, plan_send_to_review
from review.items.browser.selection import SelectionSerializer, build_api_selection

LIST_SIZE = 100


class BulkRequestSerializer(SelectionSerializer):
    preview = serializers.BooleanField(default=False, help_text="Report what would happen, and change no item.")
    revision = serializers.CharField(default=None, help_text="From the preview. 409 if the result would now differ.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "items" not in attrs and "filters" not in attrs:
            raise serializers.ValidationError({"items": self.fields["items"].error_messages["required"]})
        return attrs


class PlanSerializer(serializers.Serializer):
    skipped = serializers.DictField(child=serializers.IntegerField(), help_text=f"By {', '.join(SkipReason.values)}.")
    revision = serializers.CharField()
    bulk_action = serializers.IntegerField(allow_null=True, help_text="The id to undo. Null if no item changed.")


class SentToReviewSerializer(PlanSerializer):
    moved = serializers.IntegerField()
    losses = serializers.DictField(child=serializers.IntegerField(), help_text=f"By {', '.join(Loss.values)}.")


class VerdictCountSerializer(JudgementSerializer):
    note = None  # type: ignore[assignment]
    item_count = serializers.IntegerField()


class AcceptedMajoritySerializer(PlanSerializer):
    accepted = serializers.IntegerField()
    verdicts = VerdictCountSerializer(many=True)


class BulkActionSerializer(serializers.ModelSerializer):
    kind = serializers.CharField(help_text=" or ".join(BulkAction.Kind.values))
    actor = serializers.CharField(source="actor.username")
    restored_count = serializers.IntegerField(allow_null=True, help_text="Null until the action is undone.")

    class Meta:
        model = BulkAction
        fields = ["id", "kind", "actor", "created_at", "item_count", "restored_count"]


def _serialize_plan(plan: Plan, action: BulkAction | None) -> dict[str, Any]:
    return {"skipped": plan.skipped, "revision": plan.revision, "bulk_action": action and action.pk}


@api_endpoint("POST", Role.REVIEWER, request=BulkRequestSerializer, responses=SentToReviewSerializer)
def send_items_to_review(request: ApiRequest, name: str) -> Response:
    """Withdraw the selected items' verdicts and put them in review. Fixed and dropped items stay as they are."""
    batch, fields = get_batch(request.user, name), validate_data(BulkRequestSerializer, request.data)
    item_ids = build_api_selection(request.user, batch, fields).list_ids()
    if fields["preview"]:
        plan, action = plan_send_to_review(item_ids), None
    else:
        plan, action = actions.send_selection_to_review(batch, item_ids, by=request.user, revision=fields["revision"])
    result = _serialize_plan(plan, action) | {"moved": len(plan.item_ids), "losses": plan.losses}
    return Response(SentToReviewSerializer(result).data)


@api_endpoint("POST", Role.REVIEWER, request=BulkRequestSerializer, responses=AcceptedMajoritySerializer)
def accept_majority(request: ApiRequest, name: str) -> Response:
    """Settle the selected items whose votes disagree with the labels of more than half of the votes."""
    batch, fields = get_batch(request.user, name), validate_data(BulkRequestSerializer, request.data)
    item_ids = build_api_selection(request.user, batch, fields).list_ids()
    if fields["preview"]:
        plan, action = actions.preview_majority(batch, item_ids, request.user), None
    else:
        plan, action = actions.accept_majority(batch, item_ids, by=request.user, revision=fields["revision"])
    verdicts = [labels.to_columns() | {"item_count": item_count} for labels, item_count in plan.count_verdicts()]
    result = _serialize_plan(plan, action) | {"accepted": len(plan.item_ids), "verdicts": verdicts}
    return Response(AcceptedMajoritySerializer(result).data)


@api_endpoint("GET", Role.REVIEWER, responses=BulkActionSerializer(many=True))
def list_bulk_actions(request: ApiRequest, name: str) -> Response:
    """The latest 100 bulk actions, newest first."""
    bulk_actions = get_batch(request.user, name).bulk_actions.select_related("actor").order_by("-pk")[:LIST_SIZE]
    return Response(BulkActionSerializer(bulk_actions, many=True).data)


@api_endpoint("POST", Role.REVIEWER, responses=BulkActionSerializer)
def undo_bulk_action(request: ApiRequest, name: str, bulk_action_id: int) -> Response:
    """Restore the verdicts, decisions, gold and precedents of the items that nobody has acted on since."""
    action = actions.undo_bulk_action(get_batch(request.user, name), bulk_action_id, by=request.user)
    return Response(BulkActionSerializer(action).data)
