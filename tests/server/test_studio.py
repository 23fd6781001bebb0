"""Studio in a real browser."""

import re
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from experiments.benchmarks.browsing import QUIET
from gstar import demo
from tests.support.servers import Server

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test on any script error, or anything that the security policy blocks."""
    page, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "console", lambda line: "Content Security Policy" in line.text and faults.append(line.text)
    )
    yield page
    page.close()
    # Each time it loads, Plotly offers the style sheet of its maps, which Studio does not use.
    assert [fault for fault in faults if "inline style" not in str(fault)] == []
    assert len(set(faults)) <= 1


@pytest.fixture
def store(server, page):
    with server.client() as remote:
        for name in remote.graphs():
            remote.drop(name)
        page.goto(server.link)
        expect(page.get_by_text("No graphs yet")).to_be_visible()
        yield remote


def visit(page, view, **state):
    page.goto(f"{page.url.partition('#')[0]}#/{view}?{urlencode(state)}")


def retype(control, text):
    """With real keys, which fill() does not send."""
    control.press("ControlOrMeta+a")
    control.press_sequentially(text)
    expect(control).to_have_value(text, timeout=5000)


def test_sign_in_and_theme(server, page):
    page.goto(server.url)
    retype(page.get_by_label("Token"), "wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not know that token")
    page.goto(server.link)
    expect(page.get_by_role("heading", name="Graphs")).to_be_visible()
    assert "token" not in page.url
    page.get_by_role("button", name="Light / dark").click()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_upload_with_a_preview(store, page, file):
    page.get_by_label("file").set_input_files(
        file(f"from,to,time\n{MARKUP},b,2024-01-01\nb,c,2024-01-09\n")
    )
    retype(page.get_by_label("every"), "1m")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("alert")).to_contain_text("ambiguous")
    retype(page.get_by_label("every"), "1w")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    assert store.graphs() == []
    page.get_by_role("button", name="Load", exact=True).click()
    expect(page.locator(".chart .scatterlayer .trace")).to_have_count(2)
    assert store["edges"].snapshots()["edges"].to_list() == [1, 2]


def test_explore_by_keyboard_and_links_restore_the_view(store, page):
    demo.toy(store).commit(remove_edges=[("b", "d")])
    visit(page, "explore", graph="toy", measure="pagerank")
    expect(page.locator(".removed")).to_contain_text("1 removed")
    retype(page.get_by_label("From"), "a")
    retype(page.get_by_label("To", exact=True), "f")
    page.keyboard.press("Enter")
    expect(page.locator(".route")).to_have_text("There is no route.")
    page.get_by_role("slider").press("ArrowLeft")
    page.reload()
    expect(page.locator("#caption")).to_have_text("G3 · 6 vertices · 5 edges")
    expect(page.locator(".route")).to_have_text("a → b → d → f (3)")
    retype(page.get_by_label("Find by id"), "e")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Show its neighbourhood").click()
    expect(page.get_by_text("Showing e and its neighbours")).to_be_visible()
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#caption")).to_contain_text("G4")


def test_a_large_graph_says_what_it_shows(store, page):
    demo.growing(store, days=20)
    visit(page, "explore")
    expect(page.get_by_text("Showing the 120 best-connected vertices")).to_be_visible()


def test_the_sql_console(store, page):
    store.create("big").commit([(2**53 + 1, n) for n in range(150)])
    visit(page, "query", sql="SELECT src, dst FROM edges('big')")
    expect(page.get_by_role("cell", name=str(2**53 + 1))).to_have_count(100)
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text(re.compile("101.150 of 150"))).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 151
    page.get_by_role("button", name="Plan").click()
    expect(page.locator("pre")).to_contain_text("scan edges('big')")
    editor = page.get_by_label("SQL")
    retype(editor, "SELECT\n  sorc FROM edges('big')")
    editor.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("Line 2, column 3")
    assert editor.evaluate("e => e.value.slice(e.selectionStart, e.selectionEnd)") == "sorc"
    retype(editor, "FROM pagerank('big', iterations => 999999999)")
    page.get_by_role("button", name="Run").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("cancelled")


def test_the_sql_editor_takes_every_key_but_the_one_that_runs(store, page):
    demo.toy(store)
    visit(page, "query")
    editor = page.get_by_label("SQL")
    retype(editor, "SELECT 4\nAS n!")
    for key in ("Backspace", "ArrowUp", "End", "2", "Control+Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("cell", name="42")).to_be_visible()
    expect(editor).to_have_value("SELECT 42\nAS n")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Run")).to_be_focused()


def test_every_example_runs_and_names_stay_text_in_charts(store, page):
    demo.toy(store).commit([("a", MARKUP), ("f", MARKUP)])
    store["toy"].commit()
    visit(page, "query")
    examples = page.get_by_label("Examples")
    expect(examples).to_be_visible()
    for name in examples.locator("option").all_inner_texts()[:0:-1]:
        examples.select_option(name)
        expect(page.get_by_role("button", name="Download CSV")).to_be_visible()
        if name == "Top PageRank":
            expect(page.locator(".legendtext", has_text=MARKUP)).to_be_visible()
    assert page.locator("main img").count() == 0


def test_storage_and_cluster(store, page, tmp_path):
    demo.toy(store)
    visit(page, "storage")
    expect(page.get_by_role("cell", name="<G1,G2,G3>")).to_be_visible()
    with (
        Server(tmp_path / "s", "--workers", "2", "--group-size", "8") as server,
        server.client() as spread,
    ):
        demo.growing(spread, days=24, daily=5000)
        spread.cluster.patterns(
            [{"graph": "growing", "snapshots": "G1..G8,G17..G24", "supersteps": 999}]
        )
        page.goto(server.link)
        page.get_by_role("link", name="Storage").click()
        expect(page.get_by_role("cell", name="alive")).to_have_count(2)
        expect(page.get_by_text("<G9..G16> part 1")).to_be_visible()
        page.get_by_role("button", name=re.compile("Apply|Look again")).click()
        expect(page.get_by_role("button", name="Look again")).to_be_visible()
        assert (
            spread.cluster.placement().filter(group=1)["worker"].to_list()
            != spread.cluster.placement().filter(group=3)["worker"].to_list()
        )
