"""Creates a small, partly labelled batch so that every page has data. Its votes are simulated and marked as such."""

import json
import random
import tempfile
import tomllib
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotator.batch_settings.actions import create_batch
from annotator.batches.models import Batch
from annotator.importing.actions import create_draft_import, start_import
from annotator.items.models import Item
from annotator.labelling.models import Serving
from annotator.labelling.submission import cast_vote
from annotator.labelling.visibility import (
    Access,
    reveal_labels,
)
from annotator.taxonomy import CORRECT, SIDES, SIDES_BY_DETAIL, STANDARD_SIDES, Labels, build_correct_labels
from mathvet.accounts.models import User
from mathvet.jobs.runner import run_job
from mathvet.roles import Role
from review.decisions.actions import decide_item
from review.demo.tasks import build_demo_task
from review.fixes.drafts import edit_fix, propose_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.reviews import accept_fix
from review.llm.scoring.models import Run
from review.llm.scoring.scoring_views import SCORING_VIEWS, list_outcomes

DEMO_BATCH_NAME = "demo"
Problem = dict[str, Any]


def was_demo_created() -> bool:
    """Return whether the demo was ever created. It stays True after deletion, so the next start
    does not recreate it.
    """
    return User.objects.filter(simulated=True).exists()


def create_demo_batch() -> Batch:
    demo_data = tomllib.loads(Path(__file__).with_name("problems.toml").read_text(encoding="utf-8"))
    batch = create_batch(DEMO_BATCH_NAME, by=None, simulated=True)
    with tempfile.TemporaryDirectory() as directory:
        for path in (
            _write_problems(demo_data["problem"], Path(directory)),
            _write_tasks(demo_data["task"], Path(directory)),
        ):
            run_job(
                start_import(
                    create_draft_import(DEMO_BATCH_NAME, by=None, paths=[path]), by=None, in_background=False
                ).pk
            )
    batch.refresh_from_db()
    _simulate_team(batch, demo_data["problem"])
    _simulate_models(batch)
    return batch


def _write_problems(problems: list[Problem], directory: Path) -> Path:
    rows = [
        {key: problem.get(key) for key in ("question", "answer", "topic")}
        | {"reference_answer": problem.get("reference")}
        for problem in problems
    ]
    path = directory / "problems.json"
    path.write_text(json.dumps(rows))
    return path


def _write_tasks(tasks: list[Problem], directory: Path) -> Path:
    for task in tasks:
        for name, data in build_demo_task(task["question"], task["expected"], task["verifier"]).items():
            path = directory / "tasks" / task["path"] / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    return directory / "tasks"


@transaction.atomic
def _simulate_team(batch: Batch, problems: list[Problem]) -> None:
    annotators = [
        _get_or_create_simulated_user(f"simulated-annotator-{number}", Role.ANNOTATOR) for number in (1, 2, 3, 4)
    ]
    reviewer = _get_or_create_simulated_user("simulated-reviewer", Role.REVIEWER)
    rng = random.Random(2502)
    for item, problem in zip(batch.originals.order_by("row"), problems, strict=False):
        expected_labels, note = _parse_labels(problem.get("fault"), problem.get("step")), problem.get("note", "")
        # Every fifth item lacks one vote, which the demo user can cast.
        voters = rng.sample(annotators, batch.raters - (item.row % 5 == 2))
        for voter in voters:
            if "confused" in problem and voter is voters[0]:
                _simulate_vote(item, voter, _parse_labels(problem["confused"], problem.get("step")), "", rng)
            else:
                _simulate_vote(item, voter, expected_labels, note if voter is voters[1] else "", rng)
        item.refresh_from_db()
        if item.status == Item.Status.REVIEW and item.row % 3 == 0 and item.row < 15:
            decide_item(item, reviewer, expected_labels, note)
        if "fix" in problem:
            _simulate_fix(Item.objects.get(pk=item.pk), problem["fix"], voters[0], reviewer)


def _simulate_fix(item: Item, fix_spec: Problem, author: User, reviewer: User) -> None:
    texts: dict[str, Any] = {
        field_name: getattr(item.content, field_name) for field_name in ("question", "answer") if field_name in fix_spec
    }
    for field_name in texts:
        for old, new in fix_spec[field_name]:
            texts[field_name] = texts[field_name].replace(old, new)
    reveal_labels(author, [item], Access.ASSIGN)
    fix = propose_fix(edit_fix(start_fix(item, author), author, Edit(**texts)), author)
    if fix_spec["accepted"]:
        accept_fix(fix, reviewer, reason="Checked by hand.")


def _simulate_models(batch: Batch) -> None:
    rng = random.Random(19058)
    for view in reversed(SCORING_VIEWS.values()):
        verdicts = {item.row: view.get_category(item.labels) for item in batch.originals.order_by("row")}
        for name, accuracy in (("simulated-model-a", 0.75), ("simulated-model-b", 0.3)):
            run = Run(batch=batch, task_name=view.name, model_name=name, listed=True)
            random_predictions = {row: rng.choice(list_outcomes(view)) for row, verdict in verdicts.items() if verdict}
            run.set_predictions(
                {
                    row: str(verdicts[row]) if rng.random() < accuracy else prediction
                    for row, prediction in random_predictions.items()
                }
            )
            run.save()


def _get_or_create_simulated_user(name: str, role: Role) -> User:
    defaults = {"role": role, "is_active": False, "password": "!"}
    return User.objects.get_or_create(username=name, simulated=True, defaults=defaults)[0]


def _parse_labels(fault: str | None, step: int | None) -> Labels:
    """Parse `fault`, which is SIDE:LABEL, or None for a problem that is correct."""
    if not fault:
        return build_correct_labels(STANDARD_SIDES)
    name, _, code = fault.partition(":")
    has_step = code != CORRECT and SIDES[name] is SIDES_BY_DETAIL["wrong_step"]
    return build_correct_labels(SIDES[name].chain)._replace(**{name: code}, wrong_step=step if has_step else None)


def _simulate_vote(item: Item, voter: User, labels: Labels, note: str, rng: random.Random) -> None:
    served_at = timezone.now() - timedelta(seconds=rng.randint(15, 90))
    Serving.objects.create(item=item, batch=item.batch, user=voter, state=Serving.State.LEASED, served_at=served_at)
    cast_vote(item.pk, voter, labels, note)
