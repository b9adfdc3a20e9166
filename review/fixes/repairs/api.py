from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.pagination import MAX_ROW
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.fixes.repairs import actions
from review.fixes.repairs.models import Repair
from review.fixes.repairs.summary import get_repairs_in_state, get_repairs_page, summarise_repairs

PAGE_SIZE = 1000


class RepairRequestSerializer(serializers.Serializer):
    equivalent = serializers.BooleanField(default=False, help_text="Accept equivalent math, not only the same text.")


def _build_rows_field(help_text: str) -> serializers.ListField:
    row_field = serializers.IntegerField(min_value=0, max_value=MAX_ROW)
    return serializers.ListField(child=row_field, required=False, max_length=10 * PAGE_SIZE, help_text=help_text)


class AcceptRepairsSerializer(serializers.Serializer):
    through = serializers.IntegerField(min_value=0, max_value=2**63 - 1, help_text="From the summary that you read.")
    rows = _build_rows_field("Accept only the offers for these rows.")
    excluded_rows = _build_rows_field("Keep the offers for these rows on offer.")


class LeftQuerySerializer(serializers.Serializer):
    start = serializers.IntegerField(default=0, min_value=0, max_value=MAX_ROW, help_text="Pages `left_tasks`.")
    offered_start = serializers.IntegerField(
        default=0, min_value=0, max_value=MAX_ROW, help_text="Pages `offered_tasks`."
    )


class RepairCandidateSerializer(serializers.Serializer):
    row = serializers.IntegerField()
    path = serializers.CharField(source="task.path")


class OfferedTaskSerializer(RepairCandidateSerializer):
    method = serializers.CharField()


class LeftTaskSerializer(RepairCandidateSerializer):
    reason = serializers.CharField()


class RepairSummarySerializer(serializers.Serializer):
    offered = serializers.IntegerField()
    left = serializers.IntegerField()
    equivalent = serializers.BooleanField()
    through = serializers.IntegerField()
    removed = serializers.DictField(child=serializers.IntegerField(), help_text="Tasks rid of each finding.")
    methods = serializers.DictField(child=serializers.IntegerField(), help_text="Offers by method of repair.")
    left_tasks = LeftTaskSerializer(many=True)
    next_start = serializers.IntegerField(allow_null=True)
    offered_tasks = OfferedTaskSerializer(many=True)
    next_offered_start = serializers.IntegerField(allow_null=True)


@api_endpoint(
    "GET POST",
    Role.REVIEWER,
    request=RepairRequestSerializer,
    responses={200: RepairSummarySerializer, 202: JobSerializer},
    parameters=[LeftQuerySerializer],
)
def manage_repairs(request: ApiRequest, name: str) -> Response:
    """POST makes and audits a repair for each faulty task. GET says what is on offer, and what was left."""
    batch = get_batch(request.user, name)
    if request.method == "POST":
        return build_accepted_response(
            actions.start_repair(batch, request.user, **validate_data(RepairRequestSerializer, request.data))
        )
    query = validate_data(LeftQuerySerializer, request.query_params)
    offers, next_offered_start = get_repairs_page(
        get_repairs_in_state(batch, Repair.State.OFFERED), query["offered_start"], PAGE_SIZE
    )
    skipped_repairs, next_start = get_repairs_page(
        get_repairs_in_state(batch, Repair.State.LEFT), query["start"], PAGE_SIZE
    )
    return Response(
        RepairSummarySerializer(
            vars(summarise_repairs(batch))
            | {"left_tasks": skipped_repairs, "next_start": next_start}
            | {"offered_tasks": offers, "next_offered_start": next_offered_start}
        ).data
    )


@api_endpoint("POST", Role.REVIEWER, request=AcceptRepairsSerializer, responses={202: JobSerializer})
def accept_repairs(request: ApiRequest, name: str) -> Response:
    """Put the offered repairs in force. Each becomes a fix that can be reverted."""
    batch = get_batch(request.user, name)
    return build_accepted_response(
        actions.start_acceptance(batch, request.user, **validate_data(AcceptRepairsSerializer, request.data))
    )
