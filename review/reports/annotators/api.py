from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.labelling.forms import JudgementSerializer
from annotator.team.actions import get_visible_user
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.reports.agreement.api import EstimateSerializer
from review.reports.annotators.overrulings import list_overrulings
from review.reports.annotators.records import build_annotator_record, list_annotator_records


class AccuracySerializer(serializers.Serializer):
    right = serializers.IntegerField()
    total = serializers.IntegerField()
    rate = EstimateSerializer(allow_null=True)


class ConfusionSerializer(serializers.Serializer):
    side = serializers.CharField()
    said = serializers.CharField()
    was = serializers.CharField()
    times = serializers.IntegerField()


class RecordSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="user.pk")
    name = serializers.CharField(source="user.username")
    qualification = serializers.CharField(source="member.qualification")
    paused = serializers.BooleanField(source="member.paused")
    set_aside = serializers.BooleanField(source="member.set_aside")
    lacks_gold = serializers.BooleanField(
        help_text="Too few gold items are left for hidden checks to pause this person. Always false for an annotator."
    )
    votes = serializers.IntegerField(source="vote_stats.votes")
    median_seconds = serializers.FloatField(source="vote_stats.median_seconds", allow_null=True)
    gold = AccuracySerializer()
    decisions = AccuracySerializer()
    confusions = ConfusionSerializer(many=True)


class OverrulingSerializer(serializers.Serializer):
    item = serializers.IntegerField(source="vote.item_id")
    vote = JudgementSerializer()
    decision = JudgementSerializer()


class OverrulingsSerializer(serializers.Serializer):
    overruled = OverrulingSerializer(source="entries", many=True)
    older = serializers.IntegerField(allow_null=True, help_text="Pass it as `before` for the next page.")


class BeforeSerializer(serializers.Serializer):
    before = serializers.IntegerField(required=False, min_value=1, max_value=2**63 - 1)


@api_endpoint("GET", Role.ANNOTATOR, responses=RecordSerializer(many=True))
def list_annotators(request: ApiRequest, name: str) -> Response:
    """Each person's work in a batch. An annotator gets only their own."""
    batch, user = get_batch(request.user, name), request.user
    records = (
        list_annotator_records(batch) if user.is_reviewer else [build_annotator_record(batch, user, redact_checks=True)]
    )
    return Response(RecordSerializer(records, many=True).data)


@api_endpoint("GET", Role.ANNOTATOR, parameters=[BeforeSerializer], responses=OverrulingsSerializer)
def list_overruled_votes(request: ApiRequest, name: str, user_id: int) -> Response:
    """The decisions that went against your votes, the latest first. An admin can ask for anyone's."""
    batch, annotator = get_batch(request.user, name), get_visible_user(request.user, user_id)
    before = validate_data(BeforeSerializer, request.query_params).get("before")
    return Response(OverrulingsSerializer(list_overrulings(batch, annotator, request.user, before=before)).data)
