import pytest
from django.core.management import CommandError

from annotator.importing.votes import vote_file, vote_writer
from annotator.models import Batch, Content, Member, Vote
from annotator.taxonomy import Labels
from mathvet.errors import UserError
from mathvet.models import User
from tests.factories import COMPUTING_ERROR, CORRECT, build_verdict_fields, make_batch, make_vote

HEADER = "Item,Rater,Question label,Answer label,Wrong step,Note"


@pytest.fixture
def import_votes(run_command, write_jsonl):
    return lambda *lines, options=(): run_command(
        "import_votes", write_jsonl(*lines, name="votes.csv"), "--batch", "sums", *options
    )


def list_item_states(batch):
    return [(item.status, item.labels) for item in batch.items.order_by("row")]


def test_votes_settle_items_or_send_them_to_review(db, import_votes):
    batch = make_batch(3, raters=2)
    report = import_votes(
        HEADER,
        "0,rater a,correct,Computing error,2,Off by one",
        "1,rater a,correct,correct,,",
        "2,rater a,unrealistic,,,",
        "0,rater b,correct,computing_error,2,",
        "1,rater b,contradictions,,,",
        "0,rater c,correct,correct,,",
    )
    assert list_item_states(batch) == [
        ("settled", COMPUTING_ERROR._replace(wrong_step=2)),
        ("review", Labels(None)),
        ("open", Labels(None)),
    ]
    first_item_votes = Vote.objects.filter(item__row=0).order_by("pk")
    assert list(first_item_votes.values_list("kind", "seat", "note")) == [
        ("first", 1, "Off by one"),
        ("first", 2, ""),
        ("extra", None, ""),
    ]
    assert len(Content.objects.get(item__row=0).fixed_steps) == 2
    assert report["imported"] == 6
    assert "2 per item: 1." in report["notes"][-1]


def test_rater_maps_to_existing_user_or_inactive_account(import_votes, annotators):
    make_batch(1)
    import_votes("item,rater,label", "0,Annotator-1,correct", "0,outside rater,correct")
    member, external_user = (stored_vote.annotator for stored_vote in Vote.objects.order_by("pk"))
    assert member == annotators[0]
    assert (external_user.username, external_user.is_active, external_user.has_usable_password()) == (
        "outside-rater",
        False,
        False,
    )


def test_a_vote_is_stored_once_and_never_overwritten(import_votes, annotators):
    batch = make_batch(2)
    make_vote(batch.items.get(row=0), annotators[0], CORRECT)
    lines = ["row,annotator,question,answer", "0,annotator-1,unrealistic,", *["1,annotator-1,correct,correct"] * 2]
    report = import_votes(*lines)
    assert (report["imported"], report["duplicates"], report["rejected"]) == (1, 1, 1)
    assert import_votes(*lines)["duplicates"] == 2
    assert [stored_vote.labels for stored_vote in Vote.objects.all()] == [CORRECT, CORRECT]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("7,x,correct,correct,,", "no item in row"),
        ("0,,correct,correct,,", "no rater"),
        ("0,x,,,,", "no label"),
        ("0,x,fine,,,", "not a label"),
        ("0,x,correct,,,", "answer needs a label"),
        ("0,x,correct,wrong,,", "no error type"),
        ("0,x,correct,logic_error,9,", "from 1 to 1"),
        ("1,x,correct,correct,,", "gold"),
    ],
)
def test_invalid_vote_is_rejected_individually(db, import_votes, line, reason):
    make_batch(
        [{"question": "Q", "answer": "A"}, {"question": "Q", "answer": "A", **build_verdict_fields(CORRECT, gold=True)}]
    )
    [rejection] = import_votes(HEADER, "0,good,correct,correct,,", line)["rejections"]
    assert rejection["line"] == 3
    assert reason in rejection["reason"]
    assert list(User.objects.filter(is_active=False).values_list("username", flat=True)) == ["good"]


def test_items_are_matched_by_id_by_default(run_command, write_jsonl, import_votes):
    run_command(
        "import", write_jsonl({"id": 1, "question": "First"}, {"id": 0, "question": "Second"}), "--batch", "sums"
    )
    import_votes("item,rater,label", "0,by-id,correct")
    import_votes("item,rater,label", "0,by-row,correct", options=["--match", "row"])
    assert dict(Vote.objects.values_list("annotator__username", "item__row")) == {"by-id": 1, "by-row": 0}


def test_side_option_disambiguates_label_column(db, import_votes):
    make_batch(1)
    lines = ["item,rater,label", "0,x,expression_error"]
    with pytest.raises(CommandError, match="Use the columns question_label, answer_label"):
        import_votes(*lines)
    import_votes(*lines, options=["--side", "answer"])
    assert Vote.objects.get().labels == Labels("correct", "expression_error")


def test_votes_of_excluded_annotator_do_not_count(import_votes, annotators):
    batch = make_batch(1, raters=1)
    Member.objects.create(batch=batch, user=annotators[0], set_aside=True)
    import_votes("item,rater,label", "0,annotator-1,correct")
    assert (Vote.objects.get().kind, list_item_states(batch)) == ("set_aside", [("open", Labels(None))])


def test_table_without_required_columns_is_rejected(db, import_votes):
    make_batch(1)
    with pytest.raises(CommandError, match="This one has: item, who"):
        import_votes("item,who", "0,x")


def test_query_count_is_independent_of_vote_count(import_votes, annotators, django_assert_max_num_queries):
    batch = make_batch(150)
    lines = [f"{row},{user.username},correct,logic_error,1," for row in range(150) for user in annotators]
    with django_assert_max_num_queries(70):
        import_votes(HEADER, *lines)
    assert set(list_item_states(batch)) == {("settled", Labels("correct", "logic_error", 1))}


def test_answer_error_label_on_item_without_answer_is_rejected(db, import_votes):
    batch = make_batch([{"question": "Q"}], raters=1)
    with pytest.raises(CommandError, match="no answer was found"):
        import_votes("item,rater,answer_label", "0,a,logic_error")
    assert list_item_states(batch) == [("open", Labels(None))]


def test_file_without_answer_labels_is_rejected_for_items_with_answers(db, import_votes):
    make_batch(1)
    with pytest.raises(CommandError, match="no column for the answer"):
        import_votes("item,rater,label", "0,a,correct", "0,b,unrealistic", options=["--side", "question"])
    assert not Vote.objects.exists()


def test_only_first_round_votes_of_exported_table_are_imported(db, import_votes):
    make_batch(1)
    kinds = ["first,0", "set_aside,0", "check,0", "escalation,0", "first,1", "algebra,2"]
    report = import_votes("item,rater,label,kind,version", *(f"0,r{n},unrealistic,{k}" for n, k in enumerate(kinds)))
    assert report["rejected"] == 4
    assert sorted(Vote.objects.values_list("annotator__username", flat=True)) == ["r0", "r5"]


def test_too_many_raters_store_nothing(db, import_votes, monkeypatch):
    make_batch(3)
    monkeypatch.setattr(vote_file, "MAX_NEW_RATERS", 2)
    with pytest.raises(CommandError, match="more than 2 new raters"):
        import_votes("item,rater,label", *(f"{n},r{n},unrealistic" for n in range(3)))
    assert (Vote.objects.count(), User.objects.count()) == (0, 0)


def test_failure_after_stored_chunks_leaves_no_vote_verdict_or_account(db, import_votes, monkeypatch):
    batch, stored_counts = make_batch(3, raters=1), []

    def fail_in_last_chunk(_run, _rejections):
        stored_counts.append(Vote.objects.count())
        if len(stored_counts) == 3:
            raise UserError("The disk is full.")

    monkeypatch.setattr(vote_file, "MAX_CHUNK_ROWS", 1)
    monkeypatch.setattr(vote_writer, "store_rejections", fail_in_last_chunk)
    with pytest.raises(CommandError, match="disk is full"):
        import_votes("item,rater,label", *(f"{n},r{n},unrealistic" for n in range(3)))
    assert stored_counts == [1, 2, 3]
    assert (Vote.objects.count(), User.objects.count(), set(list_item_states(batch))) == (0, 0, {("open", Labels())})


@pytest.fixture
def import_items(run_command, write_jsonl):
    def import_numbers(numbers, *, has_ids=False):
        rows = ({"question": f"Q{number}"} | ({"id": number} if has_ids else {}) for number in numbers)
        run_command("import", write_jsonl(*rows), "--batch", "sums", "--raters", "1")

    return import_numbers


def list_voted_questions():
    return sorted(Vote.objects.values_list("item__content__question", flat=True))


@pytest.mark.parametrize(
    ("numbers", "has_ids", "keys", "match", "expected_questions"),
    [
        ([1, 2, 3], True, [0, 1, 2], "row", ["Q1", "Q2", "Q3"]),
        ([1, 2, 3, 4, 5], True, [0, 1, 2], "row", ["Q1", "Q2", "Q3"]),
        ([9, 2, 30, 40], True, [0, 1, 2, 3], "row", ["Q2", "Q30", "Q40", "Q9"]),
        ([0, 0, 1, 2], False, [0, 2, 3], "index", ["Q0", "Q1", "Q2"]),
        ([0, 0, 1, 2], False, [2], "index", ["Q1"]),
        ([0, 1, 2], False, [1, 2, 3], None, None),
        ([0, 1, 2], True, [1, 2, 3], None, None),
    ],
)
def test_shifted_numbers_are_refused(import_items, import_votes, numbers, has_ids, keys, match, expected_questions):
    import_items(numbers, has_ids=has_ids)
    lines = ["item,rater,label", *(f"{key},a,correct" for key in keys)]
    with pytest.raises(CommandError, match="shifted"):
        import_votes(*lines)
    assert not Vote.objects.exists()
    if match:
        import_votes(*lines, options=["--match", match])
        assert list_voted_questions() == expected_questions


def test_text_batch_and_row_columns_are_honoured(import_items, import_votes):
    import_items([1, 2, 3, 4], has_ids=True)
    report = import_votes(
        "id,row,batch,question,rater,label",
        "1,0,sums, Q1 ,a,correct",
        "2,1,sums,Q2 as edited,a,correct",
        "3,2,other,Q3,a,correct",
        "4,0,sums,Q4,a,correct",
    )
    assert list_voted_questions() == ["Q1"]
    for rejection, reason in zip(report["rejections"], ["text differs", "batch “other”", "in row 3"], strict=True):
        assert reason in rejection["reason"]
    with pytest.raises(CommandError, match="has the question of row 2"):
        import_votes("item,problem,rater,label", "2,Q3,b,correct")


def test_different_names_never_share_an_account(import_items, import_votes):
    import_items([0, 1])
    names = ["Li Wei", "LI/WEI", "Li-Wei", "li wei"]
    for row, ordered_names in enumerate([names, names[::-1]]):
        import_votes("item,rater,label,note", *(f"{row},{name},correct,{name}" for name in ordered_names))
    assert len(set(Vote.objects.values_list("annotator", "note"))) == User.objects.count() == 4


def test_preview_shows_items_and_accounts_and_stores_nothing(import_items, import_votes, annotators):
    import_items([7, 8])
    preview = import_votes("item,rater,label", "1,Annotator-1,correct", "0,Li Wei,fine", options=["--preview"])
    assert [(vote["item"]["question"], vote["labels"]["question_label"]) for vote in preview["votes"]] == [
        ("Q8", "correct")
    ]
    assert [(rater["account"], rater["is_new"]) for rater in preview["raters"]] == [
        ("annotator-1", False),
        ("Li-Wei", True),
    ]
    assert (preview["rejections"][0]["line"], Vote.objects.count(), Batch.objects.get().imports.count()) == (3, 0, 1)


def test_corrected_votes_replace_their_import(import_items, import_votes):
    import_items([0])
    import_id = import_votes("item,rater,label", "0,a,correct")["id"]
    with pytest.raises(CommandError, match=f"--replace {import_id}"):
        import_votes("item,rater,label", "0,a,unrealistic")
    with pytest.raises(CommandError, match="not a label"):
        import_votes("item,rater,label", "0,a,typo", options=["--replace", str(import_id)])
    assert list_item_states(Batch.objects.get()) == [("settled", Labels("correct"))]
    import_votes("item,rater,label", "0,a,unrealistic", options=["--replace", str(import_id)])
    assert list_item_states(Batch.objects.get()) == [("settled", Labels("unrealistic"))]


def test_spellings_of_a_number_or_a_name_are_equal(import_items, import_votes):
    import_items([1, 2, 3, 4], has_ids=True)
    import_votes(
        "item,rater,label",
        "１,Li Wei,correct",
        "2.0,Li\xa0Wei,correct",
        "3.00E+00,Li  Wei,correct",
        "3.5,Li Wei,correct",
    )
    assert (list_voted_questions(), User.objects.count()) == (["Q1", "Q2", "Q3"], 1)


def test_correction_changes_no_vote_until_it_succeeds(import_items, import_votes, run_command, monkeypatch):
    def list_votes():
        return list(Vote.objects.order_by("item__row").values_list("item__row", "question_label", "seat", "import_id"))

    def fail_on_rejection(_run, rejections):
        if rejections:
            raise UserError("The disk is full.")

    import_items([0, 1, 2, 3])
    import_id = import_votes("item,rater,label", "0,a,correct", "1,a,correct", "2,b,correct")["id"]
    old_votes, old_states = list_votes(), list_item_states(Batch.objects.get())
    lines = ["item,rater,label", "0,a,correct", "1,a,unrealistic", "3,c,correct", "1,a,unrealistic", "0,a,unrealistic"]
    monkeypatch.setattr(vote_file, "MAX_CHUNK_ROWS", 1)
    with monkeypatch.context() as patch, pytest.raises(CommandError, match="disk is full"):
        patch.setattr(vote_writer, "store_rejections", fail_on_rejection)
        import_votes(*lines, options=["--replace", str(import_id)])
    assert (list_votes(), list_item_states(Batch.objects.get())) == (old_votes, old_states)

    report = import_votes(*lines, options=["--replace", str(import_id)])
    assert (report["imported"], report["duplicates"], report["rejected"]) == (3, 1, 1)
    assert list_votes() == [
        (row, label, 1, report["id"]) for row, label in ((0, "correct"), (1, "unrealistic"), (3, "correct"))
    ]
    assert [labels.question for _status, labels in list_item_states(Batch.objects.get())] == [
        "correct",
        "unrealistic",
        None,
        "correct",
    ]
    run_command("undo_import", str(report["id"]))
    assert (Vote.objects.count(), User.objects.count()) == (0, 0)


def test_file_with_only_a_header_is_reported_as_empty(import_items, import_votes):
    import_items([0])
    with pytest.raises(CommandError, match="The file has no rows"):
        import_votes("item,rater,label")
