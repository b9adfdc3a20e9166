from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.pagination import MAX_ROW
from mathvet.errors import NotFoundError
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from sandbox.verifiers.reward_functions import actions
from sandbox.verifiers.reward_functions.report import FILTERS, get_reward_function, paginate_results, summarize_results
from sandbox.verifiers.reward_functions.serializers import RewardItemSerializer

PAGE_SIZE = 200


class RewardAuditRequestSerializer(serializers.Serializer):
    file = serializers.FileField(required=False, help_text="A Python file. By default the stored one.")
    template = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)
    function_name = serializers.CharField(default="", allow_blank=True, max_length=200)
    full_reward = serializers.FloatField(default=None, allow_null=True)
    again = serializers.BooleanField(default=False, help_text="Also run the rows that have a result.")


class RewardQuerySerializer(serializers.Serializer):
    show = serializers.ChoiceField(FILTERS, default="", allow_blank=True)
    start = serializers.IntegerField(default=0, min_value=0, max_value=MAX_ROW, help_text="The first row.")


class RewardReportSerializer(serializers.Serializer):
    filename = serializers.CharField()
    template = serializers.CharField()
    full_reward = serializers.FloatField()
    out_of_date = serializers.BooleanField()
    row_count = serializers.IntegerField(help_text="The rows that have a reference.")
    audited_count = serializers.IntegerField()
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Rows by finding.")
    equivalent_count = serializers.IntegerField()
    rejected_equivalent_count = serializers.IntegerField()
    warning = serializers.CharField(allow_null=True)
    items = RewardItemSerializer(many=True)
    next_start = serializers.IntegerField(allow_null=True)


@api_endpoint("GET", Role.REVIEWER, responses=RewardReportSerializer, parameters=[RewardQuerySerializer])
def get_reward_report(request: ApiRequest, name: str) -> Response:
    """The findings of the batch's reward function, and the results of 200 rows at a time."""
    batch, query = get_batch(request.user, name), validate_data(RewardQuerySerializer, request.query_params)
    if (function := get_reward_function(batch)) is None:
        raise NotFoundError(_("This batch has no reward function yet. Choose a file."))
    results, next_start = paginate_results(batch, function, query["show"], query["start"], PAGE_SIZE)
    report = summarize_results(batch, function) | {"items": results, "next_start": next_start}
    return Response(RewardReportSerializer(report).data)


@api_endpoint("POST", Role.REVIEWER, request=RewardAuditRequestSerializer, responses={202: JobSerializer})
def start_reward_audit(request: ApiRequest, name: str) -> Response:
    """Audit the batch's rows against a reward function, which replaces the previous one and its results."""
    batch, fields = get_batch(request.user, name), validate_data(RewardAuditRequestSerializer, request.data)
    return build_accepted_response(actions.start_reward_audit(batch, request.user, **fields))
