from rest_framework import serializers
from rest_framework.response import Response

from annotator.items.models import Content
from annotator.labelling.forms import JudgementSerializer, build_labels
from annotator.labelling.gold import reveal_qualification_labels
from annotator.labelling.models import Vote
from annotator.labelling.serving import serve_next_item
from annotator.labelling.submission import cast_vote, get_vote_revision, skip_item
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data


class ServedItemSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    question = serializers.CharField()
    answer = serializers.CharField(allow_null=True)
    reference_answer = serializers.CharField(allow_null=True)
    steps = serializers.ListField(child=serializers.CharField())


class VoteSerializer(JudgementSerializer):
    revision = serializers.CharField(
        default=None, help_text="Of the vote that this one replaces, or 0 for a first vote. If it is stale: 409."
    )


class StoredVoteSerializer(JudgementSerializer):
    revision = serializers.CharField()
    extra = serializers.BooleanField(help_text="The vote came late, and is kept outside agreement.")
    gold = serializers.DictField(allow_null=True, help_text="The right labels, after a qualification vote.")


class SkipSerializer(serializers.Serializer):
    reason = serializers.CharField()


def serialize_served_item(content: Content) -> dict[str, object]:
    return {
        "id": content.pk,
        "question": content.question,
        "answer": content.answer,
        "reference_answer": content.reference_answer,
        "steps": content.steps,
    }


@api_endpoint("POST", Role.ANNOTATOR, responses={200: ServedItemSerializer, 204: None})
def lease_next_item(request: ApiRequest, name: str) -> Response:
    """Lease the next item to label; 204 when none is left. It is the same item until you vote or skip."""
    content = serve_next_item(name, request.user).content
    return Response(serialize_served_item(content)) if content else Response(status=204)


@api_endpoint("PUT", Role.ANNOTATOR, request=VoteSerializer, responses=StoredVoteSerializer)
def submit_vote(request: ApiRequest, item_id: int) -> Response:
    """Cast or change your vote on an item that you were served. Sending it twice stores it once."""
    fields = validate_data(VoteSerializer, request.data)
    vote = cast_vote(item_id, request.user, build_labels(fields), fields["note"], revision=fields["revision"])
    gold_labels = reveal_qualification_labels(vote, request.user)
    is_extra = vote.kind == Vote.Kind.EXTRA
    return Response(
        {
            **vote.labels._asdict(),
            "note": vote.note,
            "revision": get_vote_revision(vote),
            "extra": is_extra,
            "gold": gold_labels and gold_labels._asdict(),
        }
    )


@api_endpoint("POST", Role.ANNOTATOR, request=SkipSerializer)
def submit_skip(request: ApiRequest, item_id: int) -> Response:
    """Pass over an item that you were served, and say why."""
    skip_item(item_id, request.user, validate_data(SkipSerializer, request.data)["reason"])
    return Response(status=204)
