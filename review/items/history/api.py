from rest_framework import serializers
from rest_framework.response import Response

from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, build_query_parameters
from mathvet.web.forms import clean_form
from review.items.history.entries import HistoryFilterForm, get_history_page

PAGE_SIZE = 500


class EntrySerializer(serializers.Serializer):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    actor = serializers.CharField(allow_null=True)
    topic = serializers.CharField()
    summary = serializers.CharField()
    batch = serializers.CharField(allow_null=True)
    item = serializers.IntegerField(source="item.pk", allow_null=True)
    details = serializers.DictField(
        help_text="`previous` holds the old values. Empty for an item that you could still vote on."
    )


class HistorySerializer(serializers.Serializer):
    entries = EntrySerializer(many=True)
    next_start = serializers.IntegerField(allow_null=True)


@api_endpoint("GET", Role.ADMIN, responses=HistorySerializer, parameters=build_query_parameters(HistoryFilterForm))
def list_history(request: ApiRequest) -> Response:
    """Who did what and when, the newest first. Pass `next_start` as `start` until it is null."""
    entries, next_start = get_history_page(request.user, clean_form(HistoryFilterForm(request.query_params)), PAGE_SIZE)
    return Response(HistorySerializer({"entries": entries, "next_start": next_start}).data)
