from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.access import get_item
from annotator.items.pagination import MAX_ROW
from annotator.taxonomy import FAULTS
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.llm.suggestions import actions
from review.llm.suggestions.trial import compute_trial_results


class SuggestSerializer(serializers.Serializer):
    endpoint = serializers.CharField(required=False, help_text="Its name, if there are several.")


class SuggestAllSerializer(SuggestSerializer):
    error_type = serializers.ChoiceField(list(FAULTS), required=False)
    limit = serializers.IntegerField(required=False, min_value=1, max_value=MAX_ROW)
    trial = serializers.BooleanField(default=False, help_text="Leave the type of error out for a random half.")


class HalfSerializer(serializers.Serializer):
    accepted = serializers.IntegerField()
    decided = serializers.IntegerField()
    rate = serializers.FloatField(source="rate.value", allow_null=True)
    low = serializers.FloatField(source="rate.low", allow_null=True)
    high = serializers.FloatField(source="rate.high", allow_null=True)


class ComparisonSerializer(serializers.Serializer):
    model = serializers.CharField()
    error_type = serializers.CharField(help_text="Empty for all types together.")
    told = HalfSerializer()
    not_told = HalfSerializer()


@api_endpoint("POST", Role.REVIEWER, request=SuggestSerializer, responses={202: JobSerializer})
def suggest_fix(request: ApiRequest, item_id: int) -> Response:
    """Ask a model for a fix. The job's result names the draft as `fix`."""
    item = get_item(request.user, item_id)
    return build_accepted_response(
        actions.request_suggestion(item, by=request.user, **validate_data(SuggestSerializer, request.data))
    )


@api_endpoint("POST", Role.ADMIN, request=SuggestAllSerializer, responses={202: JobSerializer})
def suggest_fixes(request: ApiRequest, name: str) -> Response:
    """Have a model propose a fix for each faulty item that has none under way."""
    batch = get_batch(request.user, name)
    return build_accepted_response(
        actions.start_bulk_suggestions(batch, by=request.user, **validate_data(SuggestAllSerializer, request.data))
    )


@api_endpoint("GET", Role.REVIEWER, responses=ComparisonSerializer(many=True))
def get_trial_results(request: ApiRequest, name: str) -> Response:
    """How often a model's fixes were accepted, with and without the type of error, with 95% intervals."""
    return Response(ComparisonSerializer(compute_trial_results(get_batch(request.user, name)), many=True).data)
