import json
from pathlib import Path

from playwright.sync_api import expect

from annotator.models import Batch, Vote


def test_admin_previews_maps_and_imports_items_and_votes(site, admin, write_jsonl):
    rows = [{"task": {"text": f"What is $x^{n}$? <b>"}, "answer": "A", "label": "logic error"} for n in (1, 2)]
    page = site.open_page(admin, "/imports/new/")
    page.get_by_label("Name").fill("sums")
    page.get_by_label("File").set_input_files(write_jsonl(*rows, "{cut"))
    page.get_by_role("button", name="Preview").click()

    expect(page.get_by_role("button", name="Import")).to_be_disabled()
    page.get_by_label("Question").select_option(label="task.text")
    expect(page.locator("#first-rows .katex")).to_have_count(2)
    expect(page.locator("#first-rows")).to_contain_text("? <b>")
    expect(page.locator("#first-rows")).not_to_contain_text("Logic error")
    page.get_by_label("The file's own labels").select_option("final")
    expect(page.locator("#first-rows")).to_contain_text("Answer: Logic error")
    assert not Batch.objects.exists()
    page.get_by_role("button", name="Import").click()

    expect(page.locator(".stats dd")).to_have_text(["2", "2", "0", "1"], timeout=30_000)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download them").click()
    assert json.loads(Path(download.value.path()).read_text())["row"] == "{cut"

    page.get_by_role("link", name="Import votes").click()
    page.get_by_label("File").set_input_files(write_jsonl("item,rater,label", "1,outside,correct", name="votes.csv"))
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#first-rows article")).to_contain_text("#1")
    assert not Vote.objects.exists()
    page.get_by_role("button", name="Import votes").click()
    expect(page.locator(".stats dd")).to_have_text(["1", "0", "0"], timeout=30_000)
    assert Vote.objects.get().item.row == 1

    page.goto("/imports/new/")
    page.get_by_label("Name").fill("sums")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("alert")).to_contain_text("A batch has this name already")


def test_admin_resolves_shifted_votes_then_corrects_and_undoes_imports(site, admin, run_command, write_jsonl):
    items_path = write_jsonl(
        *({"id": n, "question": f"What is ${n} + {n}$?", "work": f"It is {2 * n}."} for n in (1, 2, 3))
    )
    item_import_id = run_command("import", items_path, "--batch", "sums")["id"]
    page = site.open_page(admin, "/batches/sums/import/votes/")
    page.on("dialog", lambda dialog: dialog.accept())
    lines = [f"{row},{rater},unrealistic" for row in range(3) for rater in ("Li Wei", "LI/WEI", admin.username)]
    page.get_by_label("File").set_input_files(write_jsonl("item,rater,label", *lines, name="votes.csv"))
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#readiness")).to_contain_text("look shifted")
    expect(page.get_by_role("button", name="Import votes")).to_be_disabled()
    page.get_by_label("An item is named by").select_option("row")
    expect(page.locator("#first-rows .badge", has_text="New account")).to_have_count(2)
    page.get_by_role("button", name="Import votes").click()
    page.get_by_role("button", name="Undo this import").click()
    expect(page.locator("#import")).to_contain_text("This import was undone", timeout=30_000)
    assert not Vote.objects.exists()

    page.goto(f"/imports/{item_import_id}/")
    page.get_by_label("The same file again").set_input_files(items_path)
    page.get_by_role("button", name="Correct this import").click()
    expect(page.locator("#import")).to_contain_text("that will be removed: 3")
    page.get_by_label("Answer", exact=True).select_option(label="work")
    expect(page.locator("#first-rows")).to_contain_text("It is 2.")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator(".stats dd")).to_have_text(["3", "0", "0"], timeout=30_000)
    item = Batch.objects.get().items.get(row=2)
    assert item.content.answer == "It is 6."
    page.goto(item.get_absolute_url())
    expect(page.locator("main")).to_contain_text("rows.jsonl, position 2 from 0")
