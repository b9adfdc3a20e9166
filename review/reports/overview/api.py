from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.counts import count_batch
from annotator.items.models import Item
from annotator.items.queries import build_basis_query
from annotator.taxonomy import SIDES
from annotator.team.actions import is_recount_interrupted, is_recounting
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint
from review.reports.agreement.api import DefectRateSerializer, EstimateSerializer
from review.reports.agreement.sampling import estimate_batch_defect_rate
from review.reports.agreement.six_views import compute_batch_agreement
from review.reports.overview.label_statistics import LabelStatistics, compute_side_statistics
from review.reports.overview.overturn_rates import compute_overturn_rates


class SecondLookSerializer(serializers.Serializer):
    code = serializers.CharField()
    overturned = serializers.IntegerField()
    total = serializers.IntegerField()
    rate = EstimateSerializer()


class LabelFiguresSerializer(serializers.Serializer):
    code = serializers.CharField()
    verdicts = serializers.IntegerField()
    votes = serializers.IntegerField()
    kappa = serializers.FloatField(allow_null=True)
    met = serializers.SerializerMethodField(
        help_text="How many items got a vote for this label and one for each other."
    )

    def get_met(self, label: LabelStatistics) -> dict[str, int]:
        return {cell.other: cell.items for cell in label.cells}


class OverviewSerializer(serializers.Serializer):
    items = serializers.IntegerField()
    votes = serializers.IntegerField()
    progress = serializers.FloatField()
    statuses = serializers.DictField(child=serializers.IntegerField())
    bases = serializers.DictField(child=serializers.IntegerField(), help_text="The settled items, by `basis`.")
    recounting = serializers.BooleanField(help_text="A job is applying a change, so the figures are still moving.")
    recount_stopped = serializers.BooleanField(help_text="Such a job stopped halfway, so the figures are mixed.")
    defects = DefectRateSerializer()
    second_looks = SecondLookSerializer(many=True)
    labels = serializers.DictField(child=LabelFiguresSerializer(many=True))


@api_endpoint("GET", Role.REVIEWER, responses=OverviewSerializer)
def get_overview(request: ApiRequest, name: str) -> Response:
    """A batch's progress, defect rate, overturned majorities, label counts and confusion matrices."""
    batch = get_batch(request.user, name)
    counts = count_batch(batch)
    views = compute_batch_agreement(counts)
    sides = filter(None, (compute_side_statistics(counts, side, views[name].per_label) for name, side in SIDES.items()))
    statistics = {
        "items": batch.size,
        "votes": counts.votes,
        "progress": counts.progress,
        "statuses": {status: counts.count_by_status(status) for status in Item.Status.values},
        "bases": {basis: counts.count(build_basis_query(basis)) for basis in Item.Basis.values},
        "recounting": is_recounting(batch),
        "recount_stopped": is_recount_interrupted(batch),
        "defects": estimate_batch_defect_rate(counts),
        "second_looks": compute_overturn_rates(counts),
        "labels": {statistics.side.name: statistics.labels for statistics in sides},
    }
    return Response(OverviewSerializer(statistics).data)
