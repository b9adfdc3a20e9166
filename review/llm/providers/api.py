from rest_framework import serializers
from rest_framework.response import Response

from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, build_revision_field, validate_data
from review.llm.providers import actions
from review.llm.providers.models import Provider


class EndpointSerializer(serializers.ModelSerializer):
    revision = build_revision_field()
    is_key_unreadable = serializers.BooleanField(
        read_only=True, help_text="The key was encrypted with another secret key. Send it again."
    )

    class Meta:
        model = Provider
        fields = ["id", *actions.PROVIDER_FIELDS, "is_key_unreadable", "revision"]
        extra_kwargs = {"key": {"write_only": True}, "name": {"validators": []}}


@api_endpoint("GET POST", Role.ADMIN, request=EndpointSerializer, responses=EndpointSerializer(many=True))
def manage_providers(request: ApiRequest) -> Response:
    """The model endpoints. POST adds one, or changes the one of that name."""
    if request.method == "POST":
        actions.save_provider(by=request.user, **validate_data(EndpointSerializer, request.data))
    return Response(EndpointSerializer(Provider.objects.order_by("name"), many=True).data)


@api_endpoint("DELETE", Role.ADMIN)
def delete_provider(request: ApiRequest, endpoint_id: int) -> Response:
    """Delete an endpoint with its key. What its model answered stays."""
    actions.delete_provider(endpoint_id, by=request.user)
    return Response(status=204)
