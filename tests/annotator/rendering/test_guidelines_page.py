from playwright.sync_api import expect

from tests.factories import make_batch

GUIDELINES = (
    "Read *every* step, and see [the rubric](https://example.org/rubric). 2*3*4 is 24.\n\n"
    "> A rounded $\\pi$ is **not** an error.\n> \\[\n> \\ce{2H2 + O2 -> 2H2O}\n> \\]"
)


def test_guidelines_and_their_preview_render_markdown(site, reviewer):
    batch = make_batch([{"question": "How many?"}])
    page = site.open_page(reviewer, f"{batch.get_absolute_url()}guidelines/")
    page.get_by_role("textbox", name="Guidelines").fill(GUIDELINES)
    expect(page.locator("#preview em")).to_have_text("every")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("section blockquote .katex")).to_have_count(2)
    expect(page.get_by_role("link", name="the rubric")).to_have_attribute("href", "https://example.org/rubric")
