"""How soon Studio's views appear, in Chromium, on the paper workload."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from experiments.benchmarks.clock import seconds, shown
from experiments.benchmarks.serving import TOKEN, served
from experiments.benchmarks.workloads import prepare

QUIET = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
"""Keeps Chromium to loopback."""
_LAST_TO_APPEAR = {
    "graphs": ".main-svg",
    "explore": ".added",
    "query": "textarea",
    "storage": "table",
}
_SLIDE = """() => {
    const slider = document.querySelector("[type=range]");
    slider.stepDown(7);
    slider.dispatchEvent(new Event("input"));
    return new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
}"""


def figures(scale: float) -> dict[str, str]:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = shutil.copytree(prepare("paper", scale).store, Path(folder, "store"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        with served(path) as address:

            def visit(view: str) -> None:
                page.goto("about:blank")
                page.goto(f"http://{address}/#/{view}")
                page.wait_for_function("s => document.querySelector(s)", arg=_LAST_TO_APPEAR[view])

            page.goto(f"http://{address}/#token={TOKEN}")
            page.get_by_role("heading", name="Graphs").wait_for()
            found = {
                f"Load the page at {view}": shown(seconds(partial(visit, view)))
                for view in _LAST_TO_APPEAR
            }
            visit("explore")
            found["Move the slider"] = shown(seconds(partial(page.evaluate, _SLIDE), 20))
            page.close()
    return found
