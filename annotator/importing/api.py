from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.batches.models import MAX_RATERS
from annotator.importing import actions
from annotator.importing.mapping import parse_mapping
from annotator.importing.models import Import
from annotator.importing.records import describe_import, get_row_origin
from annotator.importing.views import build_rejected_rows_response, build_row_records_response
from annotator.items.access import get_item
from annotator.taxonomy import SIDES
from mathvet.errors import UserError
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data


class ReadOptionsSerializer(serializers.Serializer):
    encoding = serializers.CharField(default="", max_length=40, help_text="If the one detected is wrong")
    sheet = serializers.CharField(default="", max_length=100, help_text="The sheet of a workbook")


class UploadSerializer(ReadOptionsSerializer):
    file = serializers.FileField()
    replace = serializers.IntegerField(
        required=False, min_value=1, max_value=2**31, help_text="An import that this one replaces"
    )


class ItemsFileSerializer(UploadSerializer):
    map = serializers.ListField(child=serializers.CharField(), default=list, help_text="Each is FIELD=COLUMN")


class ItemsImportSerializer(ItemsFileSerializer):
    file = serializers.FileField(required=False)
    dataset = serializers.CharField(default="", max_length=200, help_text="A Hugging Face dataset, instead of a file")
    config = serializers.CharField(default="", max_length=200)
    split = serializers.CharField(default="", max_length=200)
    labels = serializers.ChoiceField(
        ["final", "gold", "ignore"], required=False, help_text="By default, only those of an export are used"
    )
    raters = serializers.IntegerField(required=False, min_value=1, max_value=MAX_RATERS)


class VotesImportSerializer(UploadSerializer):
    match = serializers.ChoiceField(["id", "row", "index"], required=False, help_text="What the item column holds")
    side = serializers.ChoiceField(list(SIDES), required=False, help_text="What one label column judges")


class RejectionSerializer(serializers.Serializer):
    line = serializers.IntegerField()
    reason = serializers.CharField()


class PreviewItemSerializer(serializers.Serializer):
    line = serializers.IntegerField()
    question = serializers.CharField()
    answer = serializers.CharField(allow_null=True)
    reference_answer = serializers.CharField(allow_null=True)
    id = serializers.CharField(allow_null=True)
    steps = serializers.ListField(child=serializers.CharField(), allow_null=True)


class ImportPreviewSerializer(serializers.Serializer):
    columns = serializers.ListField(child=serializers.CharField())
    mapping = serializers.DictField(child=serializers.CharField())
    has_labels = serializers.BooleanField()
    notes = serializers.ListField(child=serializers.CharField())
    items = PreviewItemSerializer(many=True)
    rejections = RejectionSerializer(many=True)


class ItemExcerptSerializer(serializers.Serializer):
    row = serializers.IntegerField()
    id = serializers.CharField(allow_null=True)
    question = serializers.CharField()
    answer = serializers.CharField(allow_null=True)


class PreviewVoteSerializer(serializers.Serializer):
    line = serializers.IntegerField()
    rater = serializers.CharField()
    labels = serializers.DictField()
    note = serializers.CharField()
    item = ItemExcerptSerializer()


class PreviewRaterSerializer(serializers.Serializer):
    name = serializers.CharField()
    account = serializers.CharField()
    is_new = serializers.BooleanField(help_text="Whether the import would create the account")
    row_count = serializers.IntegerField()


class VotePreviewSerializer(serializers.Serializer):
    match = serializers.CharField()
    notes = serializers.ListField(child=serializers.CharField())
    raters = PreviewRaterSerializer(many=True)
    votes = PreviewVoteSerializer(many=True)
    rejections = RejectionSerializer(many=True)


class ImportedFileSerializer(serializers.Serializer):
    name = serializers.CharField()
    schema = serializers.JSONField(allow_null=True)
    mappings = serializers.ListField(child=serializers.DictField(), help_text="Each one that a row was read with")


class ImportSerializer(serializers.ModelSerializer):
    report = serializers.JSONField(allow_null=True)
    options = serializers.JSONField()
    files = ImportedFileSerializer(many=True)

    class Meta:
        model = Import
        fields = [
            "id",
            "kind",
            "name",
            "created_at",
            "job",
            "report",
            "options",
            "first_row",
            "item_count",
            "undone_at",
            "files",
        ]


class ItemOriginSerializer(serializers.Serializer):
    import_id = serializers.IntegerField(allow_null=True)
    file = serializers.CharField(allow_null=True)
    index = serializers.IntegerField(allow_null=True, help_text="The row's position in the file, from 0")


def _build_multipart_request(serializer: type[serializers.Serializer]) -> dict[str, Any]:
    return {"multipart/form-data": serializer}


@api_endpoint(
    "POST", Role.ADMIN, request=_build_multipart_request(ItemsImportSerializer), responses={202: JobSerializer}
)
def import_items(request: ApiRequest, name: str) -> Response:
    """Import a file or a dataset. The batch is made if there is none. The job's result is the report."""
    options = validate_data(ItemsImportSerializer, request.data)
    options["mapping"] = parse_mapping(options.pop("map"))
    dataset_options = {key: options.pop(key) for key in ("dataset", "config", "split")}
    run = actions.create_draft_import(name, by=request.user, upload=options.pop("file", None), **dataset_options)
    return _start_or_discard(request, run, options)


def _start_or_discard(request: ApiRequest, run: Import, options: dict[str, Any]) -> Response:
    try:
        return build_accepted_response(actions.start_import(run, by=request.user, **options))
    except UserError:
        actions.discard_import(run)
        raise


@api_endpoint(
    "POST", Role.ADMIN, request=_build_multipart_request(ItemsFileSerializer), responses=ImportPreviewSerializer
)
def preview_items(request: ApiRequest, name: str) -> Response:
    """The columns, the mapping and the first rows of a file, which is not kept."""
    options = validate_data(ItemsFileSerializer, request.data)
    options["mapping"] = parse_mapping(options.pop("map"))
    run = actions.create_draft_import(name, by=request.user, upload=options.pop("file"))
    try:
        preview = actions.preview_import(run, **options)
    finally:
        actions.discard_import(run)
    return Response(preview.to_dict())


@api_endpoint(
    "POST", Role.ADMIN, request=_build_multipart_request(VotesImportSerializer), responses={202: JobSerializer}
)
def import_votes(request: ApiRequest, name: str) -> Response:
    """Import votes made elsewhere: a table of item, rater and labels. The job's result is the report."""
    options = validate_data(VotesImportSerializer, request.data)
    run = actions.create_draft_import(name, by=request.user, kind=Import.Kind.VOTES, upload=options.pop("file"))
    return _start_or_discard(request, run, options)


@api_endpoint(
    "POST", Role.ADMIN, request=_build_multipart_request(VotesImportSerializer), responses=VotePreviewSerializer
)
def preview_votes(request: ApiRequest, name: str) -> Response:
    """The first votes of a file beside their items' texts, and each rater's account. The file is not kept."""
    options = validate_data(VotesImportSerializer, request.data)
    run = actions.create_draft_import(name, by=request.user, kind=Import.Kind.VOTES, upload=options.pop("file"))
    try:
        return Response(actions.preview_votes(run, **options))
    finally:
        actions.discard_import(run)


@api_endpoint("POST", Role.ADMIN, responses={202: JobSerializer})
def undo_import(request: ApiRequest, import_id: int) -> Response:
    """Remove the items or votes of an import. It answers 409 if someone's work depends on them."""
    return build_accepted_response(actions.start_undo(actions.get_import(import_id), by=request.user))


@api_endpoint("GET", Role.ADMIN, responses={(200, "application/jsonl"): OpenApiTypes.BINARY})
def download_row_records(request: ApiRequest, import_id: int) -> StreamingHttpResponse:
    """What became of every row of an import's files, as JSON Lines of file, index, outcome and row."""
    return build_row_records_response(actions.get_import(import_id))


@api_endpoint("GET", Role.ADMIN, responses=ItemOriginSerializer)
def get_item_origin(request: ApiRequest, item_id: int) -> Response:
    """The import and the file that an item came from. A value that was not recorded is null."""
    item = get_item(request.user, item_id)
    run, file, index = get_row_origin(item.batch, item.row) or (None, None, None)
    return Response({"import_id": run and run.pk, "file": file and file.name, "index": index})


@api_endpoint("GET", Role.ADMIN, responses=ImportSerializer(many=True))
def list_imports(request: ApiRequest, name: str) -> Response:
    """A batch's imports with their reports, the newest first."""
    runs = get_batch(request.user, name).imports.prefetch_related("files").order_by("-pk")
    return Response(list(map(describe_import, runs)))


@api_endpoint("GET", Role.ADMIN, responses={(200, "application/jsonl"): OpenApiTypes.BINARY})
def download_rejected_rows(request: ApiRequest, import_id: int) -> StreamingHttpResponse:
    """Every row that an import rejected, as JSON Lines of file, line, reason and row."""
    return build_rejected_rows_response(actions.get_import(import_id))
