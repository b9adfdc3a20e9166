"""Factories for test data."""

import json

from django.utils import timezone

from annotator.labelling.submission import cast_vote
from annotator.models import Batch, Content, Item, Serving
from annotator.taxonomy import Labels
from mathvet.jobs.runner import run_job
from mathvet.models import Job, User

CORRECT = Labels("correct", "correct")
COMPUTING_ERROR = Labels("correct", "computing_error")
LOGIC_ERROR = Labels("correct", "logic_error")
CONTRADICTION = Labels("contradictions")


def make_user(name, role="annotator"):
    # A server started on the test database creates its own "admin" user.
    return User.objects.update_or_create(username=name, defaults={"role": role, "password": "!"})[0]


def make_batch(rows=3, name="sums", **settings):
    """`rows` is a count, or dicts of question, answer, reference_answer, and any of Item's fields."""
    batch = Batch.objects.create(name=name, **settings)
    add_items(batch, rows)
    return batch


def add_items(batch, rows, **item_fields):
    if isinstance(rows, int):
        numbers = range(batch.size, batch.size + rows)
        rows = [
            {"question": f"What is ${n} + 1$?", "answer": f"Add one to ${n}$.\n\nThat is ${n + 1}$."} for n in numbers
        ]
    text_fields = ("question", "answer", "reference_answer", "fixed_steps")
    texts = [{name: row[name] for name in text_fields if name in row} for row in rows]
    items = Item.objects.bulk_create(
        Item(
            batch=batch,
            row=batch.size + index,
            has_answer=bool(row.get("answer")),
            **{"votes_wanted": batch.raters} | item_fields | {name: row[name] for name in row.keys() - text_fields},
        )
        for index, row in enumerate(rows)
    )
    Content.objects.bulk_create(
        Content(item=item, source=json.dumps(text), **text) for item, text in zip(items, texts, strict=True)
    )
    batch.size += len(items)
    batch.save(update_fields=["size"])
    return items


def build_verdict_fields(labels, **fields):
    """Return the Item field values for an imported verdict with `labels`, overridden by `fields`."""
    columns = {"question_label": labels.question, "answer_label": labels.answer, "wrong_step": labels.wrong_step}
    return {"status": "settled", "basis": "import", "votes_wanted": 0, **columns, **fields}


def make_vote(item, user, labels, note=""):
    """Lease `item` to `user`, cast a vote with `labels` and `note`, and return the vote."""
    now = timezone.now()
    lease = {"batch_id": item.batch_id, "state": "leased", "served_at": now, "expires_at": now}
    Serving.objects.get_or_create(item=item, user=user, defaults=lease)
    stored_vote = cast_vote(item.pk, user, labels, note)
    item.refresh_from_db()
    return stored_vote


def make_votes(item, users, *labels):
    """Cast a vote on `item` for each of `users`. `labels` is one value for all users, or one value per user."""
    for user, user_labels in zip(users, labels * len(users) if len(labels) == 1 else labels, strict=True):
        make_vote(item, user, user_labels)


def run_jobs():
    """Run all queued jobs in this process, for tests that have no worker."""
    while queued_job := Job.objects.filter(state="queued").order_by("id").first():
        run_job(queued_job.pk)
