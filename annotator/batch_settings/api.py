from rest_framework import serializers
from rest_framework.response import Response

from annotator.batch_settings import actions
from annotator.batches.access import get_batch, list_visible_batches
from annotator.batches.models import Batch
from annotator.items.counts import count_batch
from mathvet.accounts.models import User
from mathvet.revisions import compute_revision
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, build_revision_field, validate_data


class BatchSerializer(serializers.ModelSerializer):
    revision = serializers.SerializerMethodField(help_text="Of the settings and the members.")

    class Meta:
        model = Batch
        fields = [*actions.SETTING_FIELDS, "size", "simulated", "created_at", "revision"]

    def get_revision(self, batch: Batch) -> str:
        return compute_revision(actions.get_settings(batch))


class SettingsSerializer(serializers.ModelSerializer):
    members = serializers.SlugRelatedField("username", many=True, queryset=User.objects.all(), required=False)
    revision = build_revision_field()

    class Meta:
        model = Batch
        fields = [*BatchSerializer.Meta.fields, "members"]
        read_only_fields = ["size", "simulated", "created_at"]


class ProgressSerializer(serializers.Serializer):
    size = serializers.IntegerField(source="batch.size")
    open = serializers.IntegerField(allow_null=True)
    in_review = serializers.IntegerField(allow_null=True)
    votes = serializers.IntegerField(allow_null=True)
    votes_wanted = serializers.IntegerField(allow_null=True)


class DeleteSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="The batch's name again, to confirm.")


@api_endpoint("GET", Role.ANNOTATOR, responses=BatchSerializer(many=True))
def list_batches(request: ApiRequest) -> Response:
    """The batches that you may see. Importing a file makes one."""
    batches = list_visible_batches(request.user).order_by("id").prefetch_related(actions.NAMED_MEMBERS)
    return Response(BatchSerializer(batches, many=True).data)


@api_endpoint("GET", Role.ANNOTATOR, responses=ProgressSerializer)
def get_progress(request: ApiRequest, name: str) -> Response:
    """How far the labelling has come. For an annotator, an item is done once it has its first round of votes.

    In a batch with hidden checks an annotator gets only `size`, and the other fields are null.
    """
    batch = get_batch(request.user, name)
    return Response(ProgressSerializer(count_batch(batch).redact_for_user(request.user) or {"batch": batch}).data)


@api_endpoint("PATCH", Role.ADMIN, request=SettingsSerializer, responses=BatchSerializer)
def update_settings(request: ApiRequest, name: str) -> Response:
    """Change a batch's settings or members; pause or archive it with `state`."""
    batch = get_batch(request.user, name)
    changes = validate_data(SettingsSerializer, request.data, instance=batch, partial=True)
    return Response(BatchSerializer(actions.update_batch(batch, by=request.user, **changes)).data)


@api_endpoint("POST", Role.ADMIN, request=DeleteSerializer)
def delete_batch(request: ApiRequest, name: str) -> Response:
    """Delete a batch with its items, votes and fixes."""
    confirmation_name = validate_data(DeleteSerializer, request.data)["name"]
    actions.delete_batch(get_batch(request.user, name), confirmation_name, by=request.user)
    return Response(status=204)
