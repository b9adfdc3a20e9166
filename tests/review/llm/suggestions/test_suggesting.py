from playwright.sync_api import expect

from review.fixes.drafts import discard_fix, edit_fix, start_fix
from review.fixes.edits import Edit
from review.fixes.reviews import accept_fix
from review.models import Fix, Suggestion
from tests.factories import (
    COMPUTING_ERROR,
    CONTRADICTION,
    add_items,
    build_verdict_fields,
    make_batch,
    make_vote,
    make_votes,
    run_jobs,
)
from tests.model_server import build_completion

URL = "/api/v1/batches/sums/suggestions/"
FIX_COMPLETION = build_completion("Here it is. <problem>What is $9$?</problem> <solution>It is $9$.</solution>")


def test_editor_suggestion_prompt_includes_error_type_and_notes(site, model_server, annotators, reviewer):
    item = make_batch(1).items.get()
    make_vote(item, annotators[0], COMPUTING_ERROR, "Off by one.")
    make_votes(item, annotators[1:], COMPUTING_ERROR)
    model_server.queued_responses = [build_completion("I would rather not."), FIX_COMPLETION]
    page = site.open_page(reviewer, start_fix(item, reviewer).get_absolute_url())
    page.get_by_role("button", name="Ask a model").click()
    expect(page.get_by_text("holds no corrected text")).to_be_visible(timeout=30_000)
    page.get_by_role("button", name="Ask a model").click()
    expect(page.locator(".fix-bar")).to_contain_text("Suggested by a model: tiny", timeout=30_000)
    expect(page.get_by_label("Answer", exact=True)).to_have_value("It is $9$.")
    assert "Computing error" in model_server.prompts[0]
    assert "Off by one." in model_server.prompts[0]
    assert Fix.objects.get(model_name="tiny").state == "draft"


def test_bulk_suggestion_requests_each_item_once_unless_reply_is_truncated(model_server, admin, make_api_client):
    add_items(make_batch(1), 3, **build_verdict_fields(CONTRADICTION))
    model_server.queued_responses = [build_completion("<problem>Cut o", "length"), build_completion("No.")]
    model_server.answer = lambda prompt: FIX_COMPLETION
    for _ in range(2):
        make_api_client(admin).post(URL)
        run_jobs()
    assert (len(model_server.requests), Suggestion.objects.count()) == (4, 3)
    assert (
        list(Fix.objects.values_list("state", "model_name", "question", "answer"))
        == [("proposed", "tiny", "What is $9$?", None)] * 2
    )


def test_trial_assigns_blinded_arms_and_compares_acceptance(
    model_server, admin, reviewer, make_api_client, make_client
):
    batch = make_batch(0)
    add_items(batch, 8, **build_verdict_fields(COMPUTING_ERROR))
    add_items(batch, 2, **build_verdict_fields(CONTRADICTION))
    model_server.answer = lambda prompt: FIX_COMPLETION
    make_api_client(admin).post(URL, {"trial": True})
    run_jobs()
    assert sum("The kind of fault" in prompt for prompt in model_server.prompts) == 5
    hinted_fixes, unhinted_fixes = (
        [suggestion.fix for suggestion in Suggestion.objects.filter(error_type="answer.computing_error", told=arm)]
        for arm in (True, False)
    )
    api = make_api_client(reviewer)
    fix_data = [api.get(f"/api/v1/fixes/{fix.pk}/").data for fix in (hinted_fixes[0], unhinted_fixes[0])]
    assert {name for name in fix_data[0] if fix_data[0][name] != fix_data[1][name]} <= {
        "id",
        "item",
        "row",
        "question",
        "comments",
    }

    for fix in [*hinted_fixes[:3], unhinted_fixes[0]]:
        accept_fix(fix, reviewer)
    discard_fix(unhinted_fixes[1], reviewer)
    edit_fix(unhinted_fixes[2], admin, Edit(answer="It is nine."))
    overall, by_type = api.get(URL + "trial/").data
    assert (by_type["error_type"], by_type["told"], by_type["not_told"]) == (
        "answer.computing_error",
        overall["told"],
        overall["not_told"],
    )
    assert [(arm["accepted"], arm["decided"]) for arm in (overall["told"], overall["not_told"])] == [(3, 3), (1, 3)]
    assert overall["told"]["low"] < 0.5 < overall["not_told"]["high"]
    assert "33.3%" in make_client(reviewer).get("/batches/sums/fixes/suggestions/").text
