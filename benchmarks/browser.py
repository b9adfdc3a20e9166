"""Measures the latency in Chromium from the key press that saves a vote until the next item is typeset and painted."""

import shutil
from argparse import Namespace

from django.conf import settings
from playwright.sync_api import sync_playwright

from benchmarks.harness import BenchmarkClient, ResultTable, format_latency, run_command, run_server, write_rows

ITEM_COUNT, WARM_UP_COUNT = 60, 2
# A message posted from the frame that first holds the new item is delivered once that frame has been painted.
PAINT_OBSERVER_SCRIPT = """() => {
  const form = () => document.querySelector("form[data-draft]"), before = form();
  window.painted = new Promise((done) => addEventListener("keydown", ({ timeStamp }) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = () => done(performance.now() - timeStamp);
    const ready = () => form() !== before && !form().querySelector(".math[data-tex]:not(.unparsed, :has(.katex))");
    const look = () => (ready() ? channel.port2.postMessage(0) : requestAnimationFrame(look));
    requestAnimationFrame(look);
  }, { once: true, capture: true }));
}"""


def measure_key_to_paint(client: BenchmarkClient, batch: str) -> list[float]:
    base_url, durations = f"http://127.0.0.1:{client.port}", []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.context.add_cookies([{"name": settings.SESSION_COOKIE_NAME, "value": client.session, "url": base_url}])
        page.goto(f"{base_url}/batches/{batch}/label/")
        for _ in range(WARM_UP_COUNT + ITEM_COUNT):
            page.wait_for_timeout(700)
            page.keyboard.type("1e")
            page.wait_for_timeout(300)
            page.evaluate(PAINT_OBSERVER_SCRIPT)
            page.keyboard.press("Enter")
            durations.append(page.evaluate("window.painted"))
    return durations[WARM_UP_COUNT:]


def run_benchmark(options: Namespace) -> None:
    table = ResultTable()
    with run_server() as port:
        for size in options.sizes:
            run_command("import", write_rows(options.rows, size), "--batch", f"batch-{size}")
            table.add_result(
                "Key to paint",
                size,
                format_latency(measure_key_to_paint(BenchmarkClient(port, "annotator"), f"batch-{size}")),
            )
    table.print_results()
