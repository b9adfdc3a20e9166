from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.reports.agreement.api import AgreementSerializer, DefectRateSerializer
from review.reports.agreement.six_views import DEFAULT_VIEW, VIEWS
from review.reports.trends.comparison import compute_batch_statistics, list_split_columns, split_batch
from review.reports.trends.views import get_batch_page


class SliceSerializer(serializers.Serializer):
    name = serializers.CharField(allow_null=True, help_text="The batch, or the column's value; null if it has none.")
    items = serializers.IntegerField()
    agreement = AgreementSerializer()
    defects = DefectRateSerializer()


class TrendsQuerySerializer(serializers.Serializer):
    view = serializers.ChoiceField(list(VIEWS), default=DEFAULT_VIEW.name)
    page = serializers.IntegerField(min_value=1, default=1)


class TrendsSerializer(serializers.Serializer):
    batches = SliceSerializer(many=True)
    pages = serializers.IntegerField()


class SplitQuerySerializer(serializers.Serializer):
    view = serializers.ChoiceField(list(VIEWS), default=DEFAULT_VIEW.name)
    column = serializers.CharField(required=False, trim_whitespace=False)


class SplitSerializer(serializers.Serializer):
    columns = serializers.ListField(child=serializers.CharField(), help_text="The columns worth splitting by.")
    values = SliceSerializer(many=True)
    items_left_out = serializers.IntegerField(help_text="Items whose value is not among the most frequent.")


@api_endpoint("GET", Role.REVIEWER, parameters=[TrendsQuerySerializer], responses=TrendsSerializer)
def list_trends(request: ApiRequest) -> Response:
    """κ and the defect rate of each batch, the newest first."""
    query = validate_data(TrendsQuerySerializer, request.query_params)
    batches = get_batch_page(request.user, query["page"])
    slices = [
        compute_batch_statistics(batch, VIEWS[query["view"]]) for batch in batches if batches.number == query["page"]
    ]
    return Response(TrendsSerializer({"batches": slices, "pages": batches.paginator.num_pages}).data)


@api_endpoint("GET", Role.REVIEWER, parameters=[SplitQuerySerializer], responses=SplitSerializer)
def get_batch_split(request: ApiRequest, name: str) -> Response:
    """κ and the defect rate for each value of a source column. With no column, only the columns."""
    batch, query = get_batch(request.user, name), validate_data(SplitQuerySerializer, request.query_params)
    values, omitted_count = split_batch(batch, query["column"], VIEWS[query["view"]]) if "column" in query else ([], 0)
    statistics = {"columns": list_split_columns(batch), "values": values, "items_left_out": omitted_count}
    return Response(SplitSerializer(statistics).data)
