import json

import pytest
import yaml

from annotator.items.counts import count_batch
from annotator.labelling.flagging import NewFlag, replace_flags
from review.reports.agreement.six_views import compute_batch_agreement
from sandbox.verifiers.tasks.models import AUDIT, Task
from tests.factories import CORRECT, build_verdict_fields, make_batch, make_votes
from tests.sandbox.task_batches import make_task_batch
from tests.sandbox.task_factories import make_v1_task


def read_dataset_card(directory):
    _, header, text = (directory / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    return yaml.safe_load(header), text


def test_each_config_contains_expected_rows(reviewed_batch, run_export, load_dataset, annotators):
    directory, _ = run_export("hf")

    all_rows = load_dataset(directory)
    assert list(all_rows["row"]) == list(range(9))
    assert all_rows[1]["answer_label"] == "logic_error"
    assert json.loads(all_rows[0]["source"])["question"] == "What is $0 + 1$?"
    assert (all_rows.features["wrong_step"].dtype, all_rows.features["obvious"].dtype) == ("int64", "bool")

    clean = load_dataset(directory, "clean")
    assert [(row["row"], row["fixed"], row["basis"]) for row in clean] == [(0, False, "consensus"), (2, True, "fix")]
    assert clean[1]["answer"] == "It is $3$."

    rejected = load_dataset(directory, "rejected")
    assert [(row["row"], row["error_side"], row["error_type"], row["drop_reason"]) for row in rejected] == [
        (1, "answer", "logic_error", None),
        (4, "question", "contradictions", "Beyond repair."),
        (5, "answer", "computing_error", None),
    ]
    assert (rejected[0]["notes"], rejected[0]["steps"][1]) == (["The method is wrong."], "That is $2$.")

    fixes = load_dataset(directory, "fixes")
    assert [(row["question"], row["error_type"], row["fixed_question"], row["fixed_status"]) for row in fixes] == [
        ("What is $2 + 1$?", "computing_error", "What is $2 + 1$?", "settled"),
        ("What is $3 + 1$?", "contradictions", "What is $2 + 2$?", "open"),
    ]

    votes = load_dataset(directory, "votes")
    assert len(votes) == reviewed_batch.votes.count() == 23
    assert set(votes["annotator"]) == {user.pseudonym for user in annotators}
    assert [row["row"] for row in votes if row["version"]] == [3]


def test_card_lists_only_loadable_configs_and_notes_omitted_empty_ones(run_export, load_dataset):
    make_batch(2)
    directory, _ = run_export("hf")
    header, text = read_dataset_card(directory)
    assert [config["config_name"] for config in header["configs"]] == ["all"]
    assert list(load_dataset(directory, "all")["question_label"]) == [None, None]
    assert "A config with no rows is left out" in text


def test_new_export_invalidates_datasets_cache(run_export, load_dataset, annotators):
    first, second = make_batch(2).items.order_by("row")
    make_votes(first, annotators, CORRECT)
    assert len(load_dataset(run_export("hf")[0], "clean")) == 1
    make_votes(second, annotators, CORRECT)
    assert len(load_dataset(run_export("hf")[0], "clean")) == 2


def test_card_contains_counts_agreement_method_and_licence(reviewed_batch, run_export):
    header, text = read_dataset_card(run_export("hf", "--licence", "cc-by-4.0")[0])
    answer = compute_batch_agreement(count_batch(reviewed_batch))["answer"]

    assert header["license"] == "cc-by-4.0"
    assert "Items: 9. Clean: 2. Faulty: 2. Dropped: 1. With no verdict yet: 4." in text
    assert "| `question` | `contradictions` | What it states cannot all be true at once. | 2 |" in text
    assert f"| `answer` | {answer.items} | {answer.kappa:.3f} | [{answer.ci95[0]:.3f}, {answer.ci95[1]:.3f}] |" in text
    assert "| sums | 9 | 3 | 3 | no | no | no |" in text
    assert "**Simulated" not in text


@pytest.mark.parametrize(("whole_batch", "simulated"), [(False, 1), (True, 3)])
def test_simulated_votes_and_shown_evidence_are_declared(run_export, load_dataset, annotators, whole_batch, simulated):
    annotators[0].simulated = True
    annotators[0].save()
    make_votes(make_batch(1, show_evidence=True, simulated=whole_batch).items.get(), annotators, CORRECT)
    directory, _ = run_export("hf")
    assert sum(load_dataset(directory, "votes")["simulated"]) == simulated
    assert f"**Simulated votes: {simulated} of 3.**" in read_dataset_card(directory)[1]
    assert "| sums | 1 | 3 | 3 | yes | no | yes |" in read_dataset_card(directory)[1]


def test_multi_batch_export_includes_tasks_and_escapes_names(run_export, load_dataset):
    name = "<b>a|b: [x](y) #"
    make_batch([{"question": "Is 2 even?", **build_verdict_fields(CORRECT)}], name)
    _, tasks = make_task_batch({"sound": make_v1_task("1"), "faulty": make_v1_task("1 2"), "new": make_v1_task("3")})
    Task.objects.filter(path="sound").update(state="sound")
    Task.objects.filter(path="faulty").update(state="faulty")
    replace_flags(AUDIT, {tasks[1].pk: [NewFlag("unsolvable")]})
    directory, _ = run_export("hf", "--batch", "tasks", batch=name)

    assert list(load_dataset(directory)["batch"]) == [name, "tasks", "tasks", "tasks"]
    assert list(load_dataset(directory, "tasks")["findings"]) == [[], ["unsolvable"], None]
    assert load_dataset(directory, "tasks")[0]["task_binary"] == tasks[0].original.data
    header, text = read_dataset_card(directory)
    assert header["pretty_name"] == f"{name}, tasks"
    assert r"### \<b\>a\|b: \[x\](y) \#" in text
    assert "| `unsolvable` | The task's own solution does not earn the full reward. | 1 | 50.0% |" in text
