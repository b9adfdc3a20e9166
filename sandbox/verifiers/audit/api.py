from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from sandbox.verifiers.audit.jobs import start_audit
from sandbox.verifiers.audit.report import FILTERS, count_audit_results, filter_tasks, paginate_tasks
from sandbox.verifiers.tasks.serializers import TaskSummarySerializer

PAGE_SIZE = 1000


class TaskPageSerializer(serializers.Serializer):
    tasks = TaskSummarySerializer(many=True)
    next_start = serializers.IntegerField(allow_null=True)


class TaskQuerySerializer(serializers.Serializer):
    show = serializers.ChoiceField(
        FILTERS, default="", allow_blank=True, help_text="A finding, a state, out_of_date or inferred."
    )
    start = serializers.IntegerField(default=0, min_value=0, max_value=2**31 - 1, help_text="The first row.")


class AuditRequestSerializer(serializers.Serializer):
    again = serializers.BooleanField(default=False, help_text="Also run the tasks that have not changed.")


class AuditReportSerializer(serializers.Serializer):
    total = serializers.IntegerField()
    counts = serializers.DictField(
        child=serializers.IntegerField(), help_text="Tasks by state, by finding, out_of_date and inferred."
    )
    shares = serializers.DictField(
        child=serializers.FloatField(allow_null=True), help_text="By finding, of the tasks that were run."
    )


@api_endpoint(
    "GET POST",
    Role.REVIEWER,
    request=AuditRequestSerializer,
    responses={200: AuditReportSerializer, 202: JobSerializer},
)
def get_or_start_audit(request: ApiRequest, name: str) -> Response:
    """GET gives the count and share of each finding. POST audits the tasks that are new, changed or out of date."""
    batch = get_batch(request.user, name)
    if request.method == "POST":
        return build_accepted_response(
            start_audit(batch, request.user, **validate_data(AuditRequestSerializer, request.data))
        )
    counts = count_audit_results(batch)
    shares = {row.finding.value: row.share for row in counts.finding_counts}
    return Response({"total": counts.total, "counts": counts.counts, "shares": shares})


@api_endpoint("GET", Role.REVIEWER, responses=TaskPageSerializer, parameters=[TaskQuerySerializer])
def list_tasks(request: ApiRequest, name: str) -> Response:
    """A batch's tasks with their findings, in import order. Pass `next_start` as `start` until it is null."""
    batch, query = get_batch(request.user, name), validate_data(TaskQuerySerializer, request.query_params)
    tasks, next_start = paginate_tasks(filter_tasks(batch, query["show"]), query["start"], PAGE_SIZE)
    return Response(TaskPageSerializer({"tasks": tasks, "next_start": next_start}).data)
