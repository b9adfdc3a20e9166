from rest_framework import serializers
from rest_framework.response import Response

from mathvet.accounts import actions
from mathvet.accounts.models import User
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, build_revision_field, validate_data


class PersonSerializer(serializers.ModelSerializer):
    revision = build_revision_field()

    class Meta:
        model = User
        fields = ["id", "username", "role", "is_active", "simulated", "revision"]
        read_only_fields = ["username"]


class InviteSerializer(serializers.Serializer):
    role = serializers.ChoiceField(Role.values)


class LinkSerializer(serializers.Serializer):
    link = serializers.CharField(help_text="It works once, for 7 days.")


@api_endpoint("GET", Role.ANNOTATOR, responses=PersonSerializer)
def get_current_user(request: ApiRequest) -> Response:
    """The person whose token this is."""
    return Response(PersonSerializer(request.user).data)


@api_endpoint("GET", Role.ADMIN, responses=PersonSerializer(many=True))
def list_users(request: ApiRequest) -> Response:
    """Everyone on the site."""
    return Response(PersonSerializer(User.objects.order_by("id"), many=True).data)


@api_endpoint("PATCH", Role.ADMIN, request=PersonSerializer, responses=PersonSerializer)
def update_user(request: ApiRequest, user_id: int) -> Response:
    """Set someone's role, or deactivate them. Their votes stay."""
    user, changes = actions.get_user(user_id), validate_data(PersonSerializer, request.data, partial=True)
    return Response(PersonSerializer(actions.update_user(user, by=request.user, **changes)).data)


@api_endpoint("POST", Role.ADMIN, responses=LinkSerializer)
def create_password_link(request: ApiRequest, user_id: int) -> Response:
    """A link at which this person chooses a new password."""
    link = actions.create_password_link(actions.get_user(user_id), by=request.user)
    return Response({"link": request.build_absolute_uri(link)})


@api_endpoint("POST", Role.ADMIN, request=InviteSerializer, responses=LinkSerializer)
def create_invitation(request: ApiRequest) -> Response:
    """A link at which one person makes an account."""
    link = actions.create_invitation(validate_data(InviteSerializer, request.data)["role"], by=request.user)
    return Response({"link": request.build_absolute_uri(link)})
