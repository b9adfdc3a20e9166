from typing import Any

from django.db import transaction
from drf_spectacular.utils import extend_schema_field, inline_serializer
from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.access import get_item
from annotator.items.pagination import MAX_ROW
from annotator.items.serializers import ItemRevisionSerializer
from annotator.taxonomy import FAULTS
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.fixes import drafts, queue, reviews
from review.fixes.access import get_fix
from review.fixes.checks import get_check_results, start_checks, wait_for_evidence
from review.fixes.edits import REPAIR_MODES, Edit
from review.fixes.funnel import FUNNEL_STAGES, count_funnel_stages
from review.fixes.models import Comment, Fix
from review.fixes.transitions import add_comment
from sandbox.evidence.results import Flag
from sandbox.verifiers.reward_functions.serializers import RewardResultSerializer
from sandbox.verifiers.tasks.serializers import AuditSerializer

PAGE_SIZE = 200
_QUEUE_TYPES = [*FAULTS, queue.FAULTY_TASK]


def _build_text_field(**options: Any) -> serializers.CharField:
    return serializers.CharField(allow_blank=True, trim_whitespace=False, **options)


class FixRevisionSerializer(serializers.Serializer):
    revision = serializers.IntegerField(default=None, help_text="If given, a fix that was edited since is refused.")


class EditSerializer(FixRevisionSerializer):
    question = _build_text_field(required=False)
    answer = _build_text_field(required=False)
    reference_answer = _build_text_field(required=False)
    note = _build_text_field(required=False)
    expected_answer = _build_text_field(required=False, help_text="Changes the task's solution and verifier together.")
    files = serializers.DictField(
        child=_build_text_field(allow_null=True), required=False, help_text="By path; null deletes."
    )
    repair = serializers.ChoiceField(REPAIR_MODES, required=False, help_text="Give the task a sound verifier.")


class WordsSerializer(serializers.Serializer):
    comment = _build_text_field(default="")


class FixReviewSerializer(WordsSerializer, FixRevisionSerializer):
    pass


class AcceptSerializer(WordsSerializer):
    revision = serializers.IntegerField(help_text="The revision that you reviewed.")


class DropSerializer(ItemRevisionSerializer):
    reason = serializers.CharField()


class CommentSerializer(serializers.ModelSerializer):
    author = serializers.CharField(allow_null=True)
    state = serializers.CharField(allow_blank=True, help_text="That the fix entered, if any.")

    class Meta:
        model = Comment
        fields = ["author", "state", "text", "at"]


class FixSummarySerializer(serializers.ModelSerializer):
    row = serializers.IntegerField(source="item.row")
    author = serializers.CharField(allow_null=True)

    class Meta:
        model = Fix
        fields = ["id", "item", "row", "state", "author", "model_name", "revision", "drops", "note", "result"]


class ChecksSerializer(serializers.Serializer):
    complete = serializers.BooleanField()
    audit_before = AuditSerializer(allow_null=True)
    audit_after = AuditSerializer(allow_null=True)
    flags = serializers.ListField(child=serializers.ChoiceField(list(Flag)), source="evidence.flags", allow_null=True)
    flags_out_of_date = serializers.BooleanField(source="evidence.out_of_date", allow_null=True)
    reward = RewardResultSerializer(allow_null=True, help_text="The batch's reward function on a changed reference.")


class FixSerializer(FixSummarySerializer):
    question = serializers.CharField(source="fixed_text.question")
    answer = serializers.CharField(source="fixed_text.answer")
    reference_answer = serializers.CharField(source="fixed_text.reference_answer")
    files = serializers.DictField(source="file_changes", help_text="The task's files that it changes.")
    checks = serializers.SerializerMethodField()
    comments = CommentSerializer(many=True)

    class Meta(FixSummarySerializer.Meta):
        fields = [
            *FixSummarySerializer.Meta.fields,
            "question",
            "answer",
            "reference_answer",
            "files",
            "checks",
            "comments",
        ]

    @extend_schema_field(ChecksSerializer)
    def get_checks(self, fix: Fix) -> Any:
        return ChecksSerializer(get_check_results(fix)).data


class FixPageSerializer(serializers.Serializer):
    fixes = FixSummarySerializer(many=True)
    next_start = serializers.IntegerField(allow_null=True)


class FixQuerySerializer(serializers.Serializer):
    show = serializers.ChoiceField([*queue.PERSONAL_LISTS, *Fix.State.values], default=Fix.State.PROPOSED)
    start = serializers.IntegerField(default=0, min_value=0, max_value=MAX_ROW)


class NextFixSerializer(serializers.Serializer):
    type = serializers.ChoiceField(_QUEUE_TYPES, default="", allow_blank=True)


_FUNNEL_SCHEMA = inline_serializer("Funnel", {stage: serializers.IntegerField() for stage in FUNNEL_STAGES})


def _build_fix_response(fix: Fix, status: int = 200) -> Response:
    return Response(FixSerializer(fix).data, status=status)


def _apply_request_edit(request: ApiRequest, fix: Fix) -> Fix:
    fields = validate_data(EditSerializer, request.data)
    revision = fields.pop("revision")
    return drafts.edit_fix(fix, request.user, Edit(**fields), revision=revision)


@api_endpoint("GET", Role.REVIEWER, responses=_FUNNEL_SCHEMA)
def get_funnel(request: ApiRequest, name: str) -> Response:
    """How many rows have reached each stage."""
    return Response(count_funnel_stages(get_batch(request.user, name)))


@api_endpoint("GET", Role.ANNOTATOR, responses=FixPageSerializer, parameters=[FixQuerySerializer])
def list_fixes(request: ApiRequest, name: str) -> Response:
    """A batch's fixes; an annotator gets their own. Pass `next_start` as `start` until it is null."""
    batch, query = get_batch(request.user, name), validate_data(FixQuerySerializer, request.query_params)
    fixes, next_start = queue.get_fixes_page(request.user, batch, size=PAGE_SIZE, **query)
    return Response(FixPageSerializer({"fixes": fixes, "next_start": next_start}).data)


@api_endpoint("POST", Role.ANNOTATOR, request=NextFixSerializer, responses={200: FixSerializer, 204: None})
def claim_next_item(request: ApiRequest, name: str) -> Response:
    """A draft on the next faulty item; 204 when none is left. You can no longer vote on that item."""
    batch = get_batch(request.user, name)
    fix = queue.claim_next_item(batch, request.user, validate_data(NextFixSerializer, request.data)["type"])
    return _build_fix_response(fix) if fix else Response(status=204)


@api_endpoint("POST", Role.ANNOTATOR, request=EditSerializer, responses={201: FixSerializer})
@transaction.atomic
def create_draft(request: ApiRequest, item_id: int) -> Response:
    """Start your draft on an item, or go on with it."""
    return _build_fix_response(
        _apply_request_edit(request, drafts.start_fix(get_item(request.user, item_id), request.user)), 201
    )


@api_endpoint("POST", Role.ANNOTATOR, request=DropSerializer, responses=FixSerializer)
def drop_item(request: ApiRequest, item_id: int) -> Response:
    """A reviewer drops the item at once. From an annotator, it is a proposal."""
    item = get_item(request.user, item_id)
    return _build_fix_response(reviews.drop_item(item, request.user, **validate_data(DropSerializer, request.data)))


@api_endpoint(
    "GET PATCH DELETE",
    Role.ANNOTATOR,
    request=EditSerializer,
    responses=FixSerializer,
    parameters=[FixRevisionSerializer],
)
def manage_fix(request: ApiRequest, fix_id: int) -> Response:
    """Read a fix with its checks, edit it, or discard it. To discard only the revision that you saw, pass
    `?revision=`.
    """
    fix = get_fix(request.user, fix_id)
    if request.method == "PATCH":
        return _build_fix_response(_apply_request_edit(request, fix))
    if request.method == "DELETE":
        fix = drafts.discard_fix(fix, request.user, **validate_data(FixRevisionSerializer, request.query_params))
    return _build_fix_response(fix)


@api_endpoint("POST", Role.ANNOTATOR, responses=FixSerializer)
def check_fix(request: ApiRequest, fix_id: int) -> Response:
    """Probe the draft's task and gather its evidence. Read the fix until `checks.complete` is true."""
    fix = get_fix(request.user, fix_id)
    start_checks(fix, request.user)
    return _build_fix_response(fix)


@api_endpoint("POST", Role.ANNOTATOR, request=FixRevisionSerializer, responses=FixSerializer)
def propose_fix(request: ApiRequest, fix_id: int) -> Response:
    """Hand your draft to the reviewers. Its checks start too."""
    fix, fields = get_fix(request.user, fix_id), validate_data(FixRevisionSerializer, request.data)
    return _build_fix_response(drafts.propose_fix(fix, request.user, **fields))


@api_endpoint("POST", Role.REVIEWER, request=AcceptSerializer, responses=FixSerializer)
def accept_fix(request: ApiRequest, fix_id: int) -> Response:
    """Put a proposal in force. If it has task findings or contradicting evidence, `comment` must say why.

    The call waits up to 10 seconds for the evidence. If there is none by then, it answers 409 without a `comment`.
    """
    fix, fields = get_fix(request.user, fix_id), validate_data(AcceptSerializer, request.data)
    wait_for_evidence(fix, request.user)
    return _build_fix_response(
        reviews.accept_fix(fix, request.user, reason=fields["comment"], revision=fields["revision"])
    )


@api_endpoint("POST", Role.REVIEWER, request=FixReviewSerializer, responses=FixSerializer)
def send_back_fix(request: ApiRequest, fix_id: int) -> Response:
    """Return a proposal to its author, with what to change."""
    fix, fields = get_fix(request.user, fix_id), validate_data(FixReviewSerializer, request.data)
    return _build_fix_response(reviews.send_back_fix(fix, request.user, fields["comment"], revision=fields["revision"]))


@api_endpoint("POST", Role.REVIEWER, request=FixReviewSerializer, responses=FixSerializer)
def revert_fix(request: ApiRequest, fix_id: int) -> Response:
    """Undo an accepted fix or a drop."""
    fix, fields = get_fix(request.user, fix_id), validate_data(FixReviewSerializer, request.data)
    return _build_fix_response(reviews.revert_fix(fix, request.user, fields["comment"], revision=fields["revision"]))


@api_endpoint("POST", Role.ANNOTATOR, request=WordsSerializer, responses=FixSerializer)
def create_comment(request: ApiRequest, fix_id: int) -> Response:
    """Add to a fix's thread."""
    fix, fields = get_fix(request.user, fix_id), validate_data(WordsSerializer, request.data)
    return _build_fix_response(add_comment(fix, request.user, fields["comment"]).fix)
