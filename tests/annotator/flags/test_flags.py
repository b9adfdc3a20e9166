import pytest

from annotator.batch_settings.actions import update_batch
from annotator.flags import registry
from annotator.flags.queries import count_flags, get_codes_by_item, get_flagged_items
from annotator.flags.registry import Producer, register_producer
from annotator.labelling.flagging import NewFlag, replace_flags
from annotator.models import Batch, Content, Item, ItemFlag
from mathvet.db.deletion import delete_cascade
from review.llm.scoring.models import PREDICTIONS
from sandbox.evidence.models import EVIDENCE
from sandbox.verifiers.tasks.models import AUDIT
from tests.factories import make_batch


@pytest.fixture
def batch(db):
    return make_batch(4)


@pytest.fixture
def item_ids(batch):
    return list(batch.items.order_by("row").values_list("pk", flat=True))


@pytest.fixture
def producer(monkeypatch):
    monkeypatch.setattr(registry, "_producers", dict(registry._producers))
    return register_producer(Producer("spelling", version=3, flag_codes=("typo", "same_typo")))


def test_stored_codes_are_permanent():
    assert {producer.code: set(producer.flag_codes) for producer in (EVIDENCE, AUDIT, PREDICTIONS)} == {
        "evidence": {"output_differs", "code_fails", "final_answer_differs"},
        "audit": {
            *("unsolvable", "mangled_answer", "accepts_wrong", "binary_signal"),
            *("wrong_signal", "spoofable", "no_reward", "timeout", "key_readable"),
        },
        "predictions": {"predicted_error"},
    }


def test_taken_and_unregistered_codes_are_rejected(producer, item_ids):
    with pytest.raises(ValueError, match="'spelling' is already registered"):
        register_producer(Producer("spelling", 1, ("other",)))
    with pytest.raises(ValueError, match="timeout"):
        register_producer(Producer("other", 1, ("timeout",)))
    with pytest.raises(ValueError, match="code_fails"):
        replace_flags(producer, {item_ids[0]: [NewFlag("code_fails")]})


def test_replacing_flags_affects_only_that_producer_and_those_items(producer, batch, item_ids):
    first, second, third, _fourth = item_ids
    replace_flags(EVIDENCE, {first: [NewFlag("code_fails")]})
    replace_flags(producer, {pk: [NewFlag("typo")] for pk in (first, second, third)})
    details = {"word": "a\0b", "offsets": [1, 2]}
    replace_flags(producer, {first: [], second: [NewFlag("same_typo", 2, details), NewFlag("typo")]})

    assert get_codes_by_item(batch.items, producer) == {second: ["typo", "same_typo"], third: ["typo"]}
    assert count_flags(batch, EVIDENCE)["code_fails"] == 1
    flag = ItemFlag.objects.get(code="same_typo")
    assert (flag.row, flag.producer, flag.producer_version, flag.related_row) == (1, "spelling", 3, 2)
    assert flag.details == details
    assert list(batch.items.filter(contradicted=True).values_list("pk", flat=True)) == [first]
    delete_cascade(Batch.objects.all())
    assert not ItemFlag.objects.exists()


def test_only_row_flags_apply_to_a_later_version(batch, item_ids, reviewer, make_api_client):
    replace_flags(EVIDENCE, {pk: [NewFlag("code_fails")] for pk in item_ids[:2]})
    replace_flags(AUDIT, {item_ids[0]: [NewFlag("timeout")]})
    Item.objects.filter(pk=item_ids[0]).update(fate="fixed")
    Content.objects.create(item=Item.objects.create(batch=batch, row=0, version=1, has_answer=True), question="Q")

    def list_item_ids(query):
        response = make_api_client(reviewer).get(f"/api/v1/batches/sums/items/?{query}")
        return [item["id"] for item in response.json()["items"]]

    assert list_item_ids("finding=timeout") == [get_flagged_items(batch, "timeout").get(version=1).pk]
    assert list_item_ids("evidence=code_fails") == [get_flagged_items(batch, "code_fails").get().pk] == [item_ids[1]]
    assert list_item_ids("evidence=code_fails&original=on") == item_ids[:2]


def test_item_is_served_first_while_any_producer_marks_it_as_suspect(batch, item_ids, producer):
    first, second, third, _fourth = item_ids
    positions = dict(batch.items.values_list("pk", "position"))
    update_batch(batch, by=None, suspects_first=True)

    def get_prioritized_ids():
        return set(batch.items.filter(position__lt=0).values_list("pk", flat=True))

    replace_flags(EVIDENCE, {first: [NewFlag("code_fails")], second: [NewFlag("code_fails")]})
    replace_flags(PREDICTIONS, {first: [NewFlag("predicted_error")]})
    replace_flags(producer, {third: [NewFlag("typo")]})
    assert get_prioritized_ids() == {first, second}
    replace_flags(EVIDENCE, {first: [], second: []})
    assert get_prioritized_ids() == {first}
    update_batch(batch, by=None, suspects_first=False)
    assert dict(batch.items.values_list("pk", "position")) == positions
