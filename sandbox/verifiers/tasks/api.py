from typing import Any

from django.http import FileResponse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import gets_hidden_checks
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from sandbox.verifiers.repair import parse_expected_answer
from sandbox.verifiers.tasks.actions import get_task, start_run
from sandbox.verifiers.tasks.listing import build_download_response, list_files
from sandbox.verifiers.tasks.models import Task
from sandbox.verifiers.tasks.serializers import AuditSerializer, TaskSummarySerializer


class TaskFileSerializer(serializers.Serializer):
    name = serializers.CharField()
    size = serializers.IntegerField()
    text = serializers.CharField(allow_null=True, help_text="Null if the file is long or not text: get the bundle.")


class TaskSerializer(TaskSummarySerializer):
    row = serializers.IntegerField(allow_null=True, help_text="Null for an annotator who gets hidden checks.")
    digest = serializers.CharField(source="current_id")
    expected_answer = serializers.SerializerMethodField()
    files = serializers.SerializerMethodField()
    audit = AuditSerializer(allow_null=True)

    def get_expected_answer(self, task: Task) -> str | None:
        return parse_expected_answer(task.current.files)

    @extend_schema_field(TaskFileSerializer(many=True))
    def get_files(self, task: Task) -> Any:
        return TaskFileSerializer(list_files(task.current.files), many=True).data


class AttemptSerializer(serializers.Serializer):
    answer = serializers.CharField(
        default=None,
        allow_null=True,
        allow_blank=True,
        trim_whitespace=False,
        help_text="Leave it out to run the task's own solution.",
    )


@api_endpoint("GET", Role.ANNOTATOR, responses=TaskSerializer)
def get_task_detail(request: ApiRequest, item_id: int) -> Response:
    """The current version of an item's task, with its files and its audit."""
    task = get_task(request.user, item_id)
    return Response(
        {**TaskSerializer(task).data, **({"row": None} if gets_hidden_checks(request.user, task.batch) else {})}
    )


@api_endpoint("GET", Role.ANNOTATOR, responses={(200, "application/gzip"): bytes})
def download_bundle(request: ApiRequest, item_id: int) -> FileResponse:
    """The current version of an item's task, as a gzip tar."""
    return build_download_response(get_task(request.user, item_id))


@api_endpoint("POST", Role.ANNOTATOR, request=AttemptSerializer, responses={202: JobSerializer})
def run_verifier(request: ApiRequest, item_id: int) -> Response:
    """Run the task's verifier in the sandbox. The job's result has a `probe` with reward, pass_ratio and output."""
    task = get_task(request.user, item_id)
    return build_accepted_response(
        start_run(task, request.user, validate_data(AttemptSerializer, request.data)["answer"])
    )
