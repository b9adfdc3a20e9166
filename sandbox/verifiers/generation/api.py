from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from sandbox.verifiers.generation.actions import start_task_generation


class GenerateTasksSerializer(serializers.Serializer):
    equivalent = serializers.BooleanField(default=False, help_text="Also accept equivalent math.")


@api_endpoint("POST", Role.REVIEWER, request=GenerateTasksSerializer, responses={202: JobSerializer})
def generate_tasks(request: ApiRequest, name: str) -> Response:
    """Give each row that has a reference and no task a Harbor task, and audit it."""
    batch, fields = get_batch(request.user, name), validate_data(GenerateTasksSerializer, request.data)
    return build_accepted_response(start_task_generation(batch, request.user, **fields))
