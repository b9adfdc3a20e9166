from rest_framework import serializers
from rest_framework.response import Response

from annotator.batches.access import get_batch
from annotator.items.pagination import MAX_ROW
from mathvet.jobs.api import JobSerializer, build_accepted_response
from mathvet.roles import Role
from mathvet.web.api import ApiRequest, api_endpoint, validate_data
from review.llm.judges.actions import start_judge
from review.llm.scoring.api import TaskChoiceSerializer


class JudgeSerializer(TaskChoiceSerializer):
    endpoint = serializers.CharField(required=False, help_text="Its name, if there are several.")
    model = serializers.CharField(required=False, help_text="The name on the leaderboard.")
    prompt = serializers.CharField(required=False, help_text="With {question} and {answer} where those go.")
    limit = serializers.IntegerField(required=False, min_value=1, max_value=MAX_ROW, help_text="A random sample.")
    labelled = serializers.BooleanField(default=False, help_text="Only items that have a verdict.")


@api_endpoint("POST", Role.ADMIN, request=JudgeSerializer, responses={202: JobSerializer})
def create_judge_run(request: ApiRequest, name: str) -> Response:
    """Have a model judge the items. The same call again asks only about what is left."""
    run = start_judge(get_batch(request.user, name), by=request.user, **validate_data(JudgeSerializer, request.data))
    assert run.job
    return build_accepted_response(run.job)
