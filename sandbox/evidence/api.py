import msgspec
from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.access import get_item
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.math.match import Match
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from sandbox.evidence import actions
from sandbox.evidence.results import Evidence, Flag, Outcome
from sandbox.evidence.summary import list_flags, summarize_evidence

PAGE_SIZE = 1000
OUT_OF_DATE_HELP = "Checked by an older version of MathVet. The next run checks it again."


def _build_choice_field(choices: type[Flag | Match | Outcome], **options: bool) -> serializers.ChoiceField:
    return serializers.ChoiceField([choice.value for choice in choices], **options)  # type: ignore[arg-type]


class GatherSerializer(serializers.Serializer):
    again = serializers.BooleanField(default=False, help_text="Also check the answers that have up-to-date evidence.")


class FlagQuerySerializer(serializers.Serializer):
    flag = _build_choice_field(Flag, required=False)
    start = serializers.IntegerField(default=0, min_value=0, max_value=2**31 - 1, help_text="The first row to list.")


class ItemFlagsSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    row = serializers.IntegerField()
    flags = serializers.ListField(child=_build_choice_field(Flag))
    out_of_date = serializers.BooleanField(help_text=OUT_OF_DATE_HELP)


class BatchEvidenceSerializer(serializers.Serializer):
    answers = serializers.IntegerField()
    checked = serializers.IntegerField()
    out_of_date = serializers.IntegerField(help_text=OUT_OF_DATE_HELP)
    flags = serializers.DictField(child=serializers.IntegerField())
    in_review = serializers.IntegerField()
    items = ItemFlagsSerializer(many=True)
    next_start = serializers.IntegerField(allow_null=True)


class ProgramCheckSerializer(serializers.Serializer):
    source = serializers.CharField()  # type: ignore[assignment]
    claimed = serializers.CharField(allow_null=True)
    outcome = _build_choice_field(Outcome)
    real = serializers.CharField()
    error = serializers.CharField()


class FinalAnswerSerializer(serializers.Serializer):
    given = serializers.CharField()
    reference = serializers.CharField()
    match = _build_choice_field(Match)


class EvidenceSerializer(serializers.Serializer):
    checked = serializers.BooleanField()
    flags = serializers.ListField(child=_build_choice_field(Flag))
    out_of_date = serializers.BooleanField(help_text=OUT_OF_DATE_HELP)
    programs = ProgramCheckSerializer(many=True)
    final_answer = FinalAnswerSerializer(allow_null=True)
    runner = serializers.CharField()


@api_endpoint("GET", Role.REVIEWER, responses=BatchEvidenceSerializer, parameters=[FlagQuerySerializer])
def get_batch_evidence(request: ApiRequest, name: str) -> Response:
    """The count of each flag, and the flags of 1,000 rows at a time."""
    batch = get_batch(request.user, name)
    query = validate_data(FlagQuerySerializer, request.query_params)
    items = list_flags(batch, query.get("flag"), query["start"], PAGE_SIZE + 1)
    next_start = items.pop()["row"] if len(items) > PAGE_SIZE else None
    return Response(summarize_evidence(batch) | {"items": items, "next_start": next_start})


@api_endpoint("POST", Role.REVIEWER, request=GatherSerializer, responses={202: JobSerializer})
def gather_batch_evidence(request: ApiRequest, name: str) -> Response:
    """Start gathering evidence for the answers that have none yet, or whose evidence is out of date."""
    batch = get_batch(request.user, name)
    return build_accepted_response(
        actions.request_batch_evidence(batch, request.user, **validate_data(GatherSerializer, request.data))
    )


@api_endpoint("GET", Role.ANNOTATOR, responses=EvidenceSerializer)
def get_item_evidence(request: ApiRequest, item_id: int) -> Response:
    """One item's evidence. Annotators get it only if the batch shows evidence."""
    item = get_item(request.user, item_id)
    actions.check_can_view_evidence(request.user, item)
    stored = actions.get_item_evidence(item)
    evidence = stored or Evidence()
    fields = {"checked": stored is not None, "flags": evidence.flags, "out_of_date": evidence.out_of_date}
    return Response(
        fields | {name: value for name, value in msgspec.to_builtins(evidence).items() if name != "version"}
    )


@api_endpoint("POST", Role.ANNOTATOR, responses={202: JobSerializer})
def gather_item_evidence(request: ApiRequest, item_id: int) -> Response:
    """Start gathering evidence for one item."""
    return build_accepted_response(actions.request_item_evidence(get_item(request.user, item_id), request.user))
