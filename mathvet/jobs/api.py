from rest_framework import serializers
from rest_framework.response import Response

from mathvet.jobs.actions import cancel_jobs, get_job, list_visible_jobs
from mathvet.jobs.models import Job
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint


class JobSerializer(serializers.ModelSerializer):
    result = serializers.JSONField(allow_null=True, help_text="Partial unless the state is done.")

    class Meta:
        model = Job
        fields = ["id", "title", "state", "done", "total", "seconds_left", "status_message", "result", "error"]


def build_accepted_response(job: Job) -> Response:
    """Return the 202 response of an endpoint that started `job`."""
    return Response(JobSerializer(job).data, status=202)


@api_endpoint("GET", Role.ANNOTATOR, responses=JobSerializer)
def get_job_status(request: ApiRequest, job_id: int) -> Response:
    """A job that you started. Ask again until its state is done, failed or cancelled."""
    return Response(JobSerializer(get_job(request.user, job_id)).data)


@api_endpoint("POST", Role.ANNOTATOR, responses=JobSerializer)
def cancel_job(request: ApiRequest, job_id: int) -> Response:
    """Cancel a job that you started. An admin can cancel any."""
    cancel_jobs(list_visible_jobs(request.user).filter(pk=job_id))
    return Response(JobSerializer(get_job(request.user, job_id)).data)
