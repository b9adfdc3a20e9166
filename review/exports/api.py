from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.exports.actions import delete_export, download_export, get_export, list_exports, start_export
from review.exports.export_request import LICENCES, NO_LICENCE
from review.exports.formats import FORMATS
from review.exports.hub_token import delete_unused_tokens
from review.exports.models import Export
from review.exports.pushing import start_push


class NewExportSerializer(serializers.Serializer):
    batches = serializers.ListField(child=serializers.CharField(), min_length=1, max_length=1000)
    format = serializers.ChoiceField(list(FORMATS))
    licence = serializers.ChoiceField(list(LICENCES), default=NO_LICENCE)
    items = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        required=False,
        help_text="Item ids. Only their rows are exported.",
    )


class ExportSerializer(serializers.ModelSerializer):
    batches = serializers.ListField(source="batch_names", child=serializers.CharField())
    job = JobSerializer()
    push = JobSerializer(allow_null=True)

    class Meta:
        model = Export
        fields = ["id", "batches", "format", "licence", "size", "job", "push"]


class PushSerializer(serializers.Serializer):
    repository = serializers.CharField(help_text="owner/name")
    token = serializers.CharField(default="", allow_blank=True, help_text="By default, the worker's HF_TOKEN.")
    public = serializers.BooleanField(default=False)


@api_endpoint("POST", Role.ADMIN, request=NewExportSerializer, responses={202: JobSerializer})
def create_export(request: ApiRequest) -> Response:
    """Start an export. When its job is done, the result holds the export's id and the path to download it from."""
    options = validate_data(NewExportSerializer, request.data)
    batches = [get_batch(request.user, name) for name in options.pop("batches")]
    export = start_export(batches, by=request.user, **options)
    assert export.job
    return build_accepted_response(export.job)


@api_endpoint("GET", Role.ADMIN, responses=ExportSerializer(many=True))
def list_batch_exports(request: ApiRequest, name: str) -> Response:
    """The batch's exports, the newest first."""
    return Response(ExportSerializer(list_exports(get_batch(request.user, name)), many=True).data)


@api_endpoint("GET DELETE", Role.ADMIN, responses={200: ExportSerializer, 204: None})
def get_or_delete_export(request: ApiRequest, export_id: int) -> Response:
    """An export. Deleting it cancels its jobs and removes its file."""
    delete_unused_tokens()
    export = get_export(export_id)
    if request.method == "GET":
        return Response(ExportSerializer(export).data)
    delete_export(export, by=request.user)
    return Response(status=204)


@api_endpoint("GET", Role.ADMIN, responses={(200, "*/*"): OpenApiTypes.BINARY})
def download_export_file(request: ApiRequest, export_id: int) -> FileResponse:
    """The file; a folder comes as a zip. You can then no longer vote on the rows in it."""
    file, filename = download_export(get_export(export_id), by=request.user)
    return FileResponse(file, as_attachment=True, filename=filename)


@api_endpoint("POST", Role.ADMIN, request=PushSerializer, responses={202: JobSerializer})
def push_export_to_hub(request: ApiRequest, export_id: int) -> Response:
    """Push a finished `hf` export to the Hugging Face Hub, in one commit. It is private unless you say otherwise."""
    return build_accepted_response(
        start_push(get_export(export_id), by=request.user, **validate_data(PushSerializer, request.data))
    )
