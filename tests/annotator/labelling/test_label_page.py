import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from annotator.guidelines.actions import save_guidelines
from annotator.models import Batch, Serving, Vote
from annotator.rendering.steps import has_step_number
from annotator.taxonomy import Labels
from tests.factories import LOGIC_ERROR, add_items, build_verdict_fields, make_batch, make_votes
from tests.live_server import press_keys, press_keys_and_wait, wait_for_repeat_window


@pytest.fixture
def page(site, annotators):
    make_batch(3)
    return site.open_page(annotators[0], "/batches/sums/label/")


def test_vote_is_submitted_and_edited_by_keyboard(page):
    expect(page.locator("[data-side=question] .katex")).to_be_visible()
    expect(page.get_by_role("button", name="Save and next")).to_be_disabled()
    press_keys(page, "1", "e", "j", "j", "j", "k", "j", "o", "n")
    page.keyboard.type("see step 2")
    press_keys_and_wait(page, "Control+Enter")
    vote = Vote.objects.get()
    assert (vote.labels, vote.note) == (Labels("correct", "computing_error", 2, True), "see step 2")

    press_keys_and_wait(page, "b")
    expect(page.get_by_label("Computing error")).to_be_checked()
    press_keys_and_wait(page, "4", "Enter")
    assert Vote.objects.get().labels == Labels("contradictions")
    expect(page.get_by_text("Your votes: 1")).to_be_visible()


def test_step_selection_source_view_guidelines_and_skip_work(page):
    press_keys(page, "1", "w")
    page.locator(".steps").get_by_text("That is").click()
    press_keys_and_wait(page, "Enter")
    assert Vote.objects.get().wrong_step == 2

    press_keys(page, "v")
    expect(page.locator("[data-side=question] .source")).to_contain_text("+ 1$?")
    press_keys(page, "h")
    expect(page.get_by_text("cannot all be true at once")).to_be_visible()
    press_keys(page, "h", "s")
    page.keyboard.type("Too hard")
    press_keys_and_wait(page, "Enter")
    assert Serving.objects.get(state="skipped").skip_reason == "Too hard"


def test_connection_loss_preserves_form_input(page):
    press_keys(page, "1", "w", "n")
    page.keyboard.type("kept")
    page.context.set_offline(True)
    press_keys(page, "Escape", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.reload()
    press_keys_and_wait(page, "Enter")
    assert (Vote.objects.get().answer_label, Vote.objects.get().note) == ("logic_error", "kept")


def test_expired_session_preserves_form_input(page, site, annotators):
    Session.objects.all().delete()
    press_keys(page, "3", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("signed out")
    assert not Vote.objects.exists()
    site.sign_in(page.context, annotators[0])
    press_keys_and_wait(page, "Enter")
    assert Vote.objects.get().question_label == "lack_of_conditions"


def test_incorrect_qualification_vote_shows_explanation(site, annotators):
    batch = make_batch(1, qualification_size=1)
    add_items(batch, 1, **build_verdict_fields(LOGIC_ERROR._replace(wrong_step=1), gold=True))
    page = site.open_page(annotators[0], "/batches/sums/label/")
    press_keys_and_wait(page, "1", "q", "Enter")
    expect(page.locator("aside")).to_contain_text("wrong method")
    wait_for_repeat_window(page)
    press_keys_and_wait(page, "Enter")
    expect(page.locator("#desk")).to_contain_text("did not reach the pass mark")


def test_help_shows_current_guidelines_and_numbers_the_steps_of_a_precedent(page, reviewer):
    batch = Batch.objects.get()
    save_guidelines(batch, "A newer rule.", by=reviewer)
    verdict_fields = build_verdict_fields(LOGIC_ERROR._replace(wrong_step=2), precedent=True)
    add_items(batch, [{"question": "Q", "answer": "One.\n\nTwo.\n\nThree."}], **verdict_fields)
    press_keys(page, "h")
    expect(page.locator("#guide")).to_contain_text("A newer rule.")
    expect(page.locator("#guide .steps > .marked")).to_have_text("2 Two.")
    expect(page.locator("#guide")).to_contain_text("without redoing the work")


def test_late_vote_is_announced_as_extra(site, annotators, reviewer):
    item = make_batch(1).items.get()
    page = site.open_page(reviewer, "/batches/sums/label/")
    make_votes(item, annotators, LOGIC_ERROR)
    press_keys_and_wait(page, "3", "Enter")
    expect(page.locator("#desk")).to_contain_text("stored as an extra vote")
    assert Vote.objects.get(annotator=reviewer).kind == "extra"


def test_steps_show_one_number_and_selection_starts_in_view(site, annotators):
    answer = "\n".join(f"{number}. Add one." for number in range(1, 61)) + "\n\nTherefore it is 60."
    make_batch([{"question": "Q", "answer": answer}])
    page = site.open_page(annotators[0], "/batches/sums/label/")
    expect(page.locator(".step-number > span:not(.visually-hidden)")).to_have_text(["61"])
    press_keys(page, "1", "e")
    page.locator(".steps > li").nth(19).evaluate("step => scrollBy(0, step.getBoundingClientRect().top - 5)")
    press_keys(page, "j")
    expect(page.locator("[name=wrong_step]:checked")).to_have_value("20")


@pytest.mark.parametrize(
    ("step", "number", "expected"),
    [
        ("2. Add.", 2, True),
        ("**Step 2:** Add.", 2, True),
        ("第二步：相加", 2, True),
        ("Let us begin.\n1. Add.", 1, True),
        ("1. Add.", 2, False),
        ("2.5 is the sum.", 2, False),
        ("Add:\n2. this", 2, False),
    ],
)
def test_has_step_number(step, number, expected):
    assert has_step_number(step, number) is expected


def test_steps_are_named_when_the_author_numbers_them_differently(site, annotators):
    make_batch([{"question": "Q", "answer": "A", "fixed_steps": ["Begin.", "1. Add.", "3. Halve."]}])
    page = site.open_page(annotators[0], "/batches/sums/label/")
    expect(page.locator(".step-number > span:not(.visually-hidden)")).to_have_text(["Step 1", "Step 2", "Step 3"])
    expect(page.get_by_text("The answer numbers its steps differently")).to_be_visible()
