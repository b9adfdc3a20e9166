from typing import Any

from django.core.files.storage import default_storage
from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.importing.api import ItemExcerptSerializer, ReadOptionsSerializer
from annotator.importing.files import provide_local_path
from mathvet.errors import UserError
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.llm.scoring import actions, previews
from review.llm.scoring.leaderboard import LeaderboardEntry, build_leaderboard, serialize_score
from review.llm.scoring.scoring_views import SCORING_VIEWS


class TaskChoiceSerializer(serializers.Serializer):
    task = serializers.ChoiceField(list(SCORING_VIEWS))


class PredictionFileSerializer(TaskChoiceSerializer, ReadOptionsSerializer):
    file = serializers.FileField(source="upload")
    model = serializers.CharField()
    threshold = serializers.FloatField(
        default=None, allow_null=True, help_text="By default the middle of 0 to 1, or of 0 to 100."
    )


class PredictionUploadSerializer(PredictionFileSerializer):
    replace = serializers.IntegerField(required=False, help_text="The id of the predictions that have this name.")


class PreviewPredictionSerializer(serializers.Serializer):
    line = serializers.IntegerField()
    label = serializers.CharField()  # type: ignore[assignment]
    text = serializers.CharField()
    item = ItemExcerptSerializer()


class PredictionPreviewSerializer(serializers.Serializer):
    prediction_count = serializers.IntegerField()
    notes = serializers.ListField(child=serializers.CharField())
    replaces = serializers.DictField(allow_null=True, help_text="The id and description of what it would replace.")
    predictions = PreviewPredictionSerializer(many=True)


class BoardQuerySerializer(TaskChoiceSerializer):
    column = serializers.CharField(default="", allow_blank=True, help_text="A source column to split by.")


class MovedSerializer(serializers.Serializer):
    moved = serializers.IntegerField()


class DisputeSerializer(TaskChoiceSerializer):
    least = serializers.IntegerField(default=2, min_value=1, max_value=1000, help_text="How many models must object.")


class ModelStandingSerializer(serializers.Serializer):
    id = serializers.IntegerField(allow_null=True)
    model = serializers.CharField(allow_null=True)
    figures = serializers.DictField(help_text="items, other, accuracy, f1 or macro_f1, their _ci95, and confusion.")
    split = serializers.ListField(child=serializers.DictField(), help_text="The same, with each `value` of the column.")


class LeaderboardSerializer(serializers.Serializer):
    covered = serializers.IntegerField()
    models = ModelStandingSerializer(many=True)
    annotators = ModelStandingSerializer(allow_null=True, help_text="Favoured: the verdicts come from their votes.")


@api_endpoint(
    "POST", Role.REVIEWER, request={"multipart/form-data": PredictionUploadSerializer}, responses={202: JobSerializer}
)
def upload_predictions(request: ApiRequest, name: str) -> Response:
    """Score a file of predictions. The job's result has the figures. A name that is in use needs `replace`."""
    batch, fields = get_batch(request.user, name), validate_data(PredictionUploadSerializer, request.data)
    storage_name = previews.store_upload(fields.pop("upload"))
    try:
        return build_accepted_response(actions.start_scoring(batch, storage_name, by=request.user, **fields))
    except UserError:
        default_storage.delete(storage_name)
        raise


@api_endpoint(
    "POST",
    Role.REVIEWER,
    request={"multipart/form-data": PredictionFileSerializer},
    responses=PredictionPreviewSerializer,
)
def preview_predictions(request: ApiRequest, name: str) -> Response:
    """The first predictions of a file beside their items' texts, and what it would replace. The file is not kept."""
    batch, fields = get_batch(request.user, name), validate_data(PredictionFileSerializer, request.data)
    fields["model"] = actions.validate_model_name(fields["model"])
    storage_name = previews.store_upload(fields.pop("upload"))
    try:
        with provide_local_path(storage_name) as path:
            return Response(previews.preview_predictions(batch, path, by=request.user, **fields))
    finally:
        default_storage.delete(storage_name)


@api_endpoint("GET", Role.REVIEWER, responses=LeaderboardSerializer, parameters=[BoardQuerySerializer])
def get_leaderboard(request: ApiRequest, name: str) -> Response:
    """Every model's score on one task, against the verdicts as they are now."""
    batch, query = get_batch(request.user, name), validate_data(BoardQuerySerializer, request.query_params)
    task = SCORING_VIEWS[query["task"]]
    leaderboard = build_leaderboard(batch, task, query["column"])

    def serialize_entry(entry: LeaderboardEntry) -> dict[str, Any]:
        run, group_scores = entry.run, zip(leaderboard.values, entry.group_scores, strict=True)
        return {
            "id": run and run.pk,
            "model": run and run.model_name,
            "figures": serialize_score(task, entry.overall),
            "split": [{"value": value} | serialize_score(task, group_score) for value, group_score in group_scores],
        }

    return Response(
        {
            "covered": len(leaderboard.verdicts.rows),
            "models": list(map(serialize_entry, leaderboard.models)),
            "annotators": leaderboard.annotators and serialize_entry(leaderboard.annotators),
        }
    )


@api_endpoint("POST", Role.REVIEWER, request=DisputeSerializer, responses=MovedSerializer)
def send_disputed_to_review(request: ApiRequest, name: str) -> Response:
    """Send back to review the verdicts that several models contradict."""
    batch, fields = get_batch(request.user, name), validate_data(DisputeSerializer, request.data)
    return Response(
        {
            "moved": actions.send_disputed_to_review(
                batch, SCORING_VIEWS[fields["task"]], fields["least"], by=request.user
            )
        }
    )


@api_endpoint("DELETE", Role.ADMIN)
def delete_run(request: ApiRequest, name: str, run_id: int) -> Response:
    """Delete one model's predictions for one task."""
    actions.delete_run(actions.get_run(get_batch(request.user, name), run_id), by=request.user)
    return Response(status=204)
