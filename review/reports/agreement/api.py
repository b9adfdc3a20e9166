from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.counts import count_batch
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint
from review.reports.agreement.six_views import VIEWS, compute_batch_agreement


class EstimateSerializer(serializers.Serializer):
    """A share with its 95% interval."""

    value = serializers.FloatField()
    low = serializers.FloatField()
    high = serializers.FloatField()


class DefectRateSerializer(serializers.Serializer):
    rate = EstimateSerializer(allow_null=True)
    withheld = serializers.CharField(allow_null=True, help_text="Why the rate is null, if it is.")
    judged = serializers.IntegerField(help_text="Items with a verdict or with all their first-round votes.")
    in_doubt = serializers.IntegerField(help_text="Those of them that may yet turn out faulty or sound.")
    unseen = serializers.IntegerField(help_text="The other items. While there are any, the rate is an early estimate.")


class AgreementSerializer(serializers.Serializer):
    items = serializers.IntegerField(help_text="With at least one vote in this view.")
    paired_items = serializers.IntegerField(help_text="With at least two.")
    votes = serializers.IntegerField()
    kappa = serializers.FloatField(allow_null=True)
    se = serializers.FloatField(allow_null=True)
    ci95 = serializers.ListField(child=serializers.FloatField(), allow_null=True)
    observed = serializers.FloatField(allow_null=True)
    ac1 = serializers.FloatField(allow_null=True)
    alpha = serializers.FloatField(allow_null=True)
    per_label = serializers.DictField(child=serializers.FloatField(allow_null=True))
    undefined = serializers.CharField(allow_null=True, help_text="Why κ is null, if it is.")


@api_endpoint(
    "GET", Role.REVIEWER, responses=inline_serializer("SixViews", {name: AgreementSerializer() for name in VIEWS})
)
def get_agreement(request: ApiRequest, name: str) -> Response:
    """Fleiss' κ and its companions for each view of a batch's first-round votes."""
    views = compute_batch_agreement(count_batch(get_batch(request.user, name)))
    return Response({view: AgreementSerializer(agreement).data for view, agreement in views.items()})
