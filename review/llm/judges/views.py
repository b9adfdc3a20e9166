from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django_htmx.http import HttpResponseClientRedirect

from annotator.batches.access import get_batch
from annotator.items.pagination import MAX_ROW
from mathvet.roles import Role
from mathvet.web.access import Request, page_view
from mathvet.web.forms import clean_form
from review.llm.judges.actions import resume_judge, start_judge
from review.llm.judges.prompts import build_default_prompt
from review.llm.providers.models import Provider
from review.llm.scoring.actions import get_run
from review.llm.scoring.scoring_views import get_scoring_view


class JudgeForm(forms.Form):
    endpoint = forms.CharField()
    model = forms.CharField(
        label=_("Name on the leaderboard"), required=False, help_text=_("Left empty, it is the model's own name.")
    )
    limit = forms.IntegerField(
        label=_("Most items"),
        min_value=1,
        max_value=MAX_ROW,
        required=False,
        help_text=_("A random sample. Empty means all."),
    )
    labelled = forms.BooleanField(label=_("Only items that have a verdict"), required=False)
    prompt = forms.CharField(label=_("Prompt"), required=False, widget=forms.Textarea({"class": "mono", "rows": 14}))


@page_view(Role.ADMIN, "GET POST")
def show_judge_panel(request: Request, name: str, task: str) -> HttpResponse:
    batch, view = get_batch(request.user, name), get_scoring_view(task)
    if request.method == "POST":
        run = start_judge(batch, by=request.user, task=task, **clean_form(JudgeForm(request.POST)))
        return HttpResponseClientRedirect(run.get_absolute_url())
    prompts = batch.model_runs.filter(task_name=task).exclude(prompt="").order_by("pk").values_list("prompt", flat=True)
    form = JudgeForm(auto_id="judge-%s", initial={"prompt": prompts.last() or build_default_prompt(view)})
    context = {"form": form, "task": view, "endpoints": Provider.objects.order_by("name")}
    return render(request, "review/llm/judges/panel.html", context)


@page_view(Role.ADMIN, "POST")
def resume_judge_run(request: Request, name: str, run_id: int) -> HttpResponse:
    return redirect(resume_judge(get_run(get_batch(request.user, name), run_id), by=request.user))
