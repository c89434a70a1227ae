"""The App as a curator has it: in Chromium at 1280 × 800, on a MongoDB of the user's own."""

import re
import shutil
import time
from unittest.mock import patch
from uuid import uuid4

import pytest
from playwright.sync_api import expect, sync_playwright
from pymongo import MongoClient

import pcdata
from pcdata.fiftyone_app.database import URI_VARIABLE
from pcdata.fiftyone_app.sync import object_id
from pcdata.token_guard import opened_in_browser

PATIENCE_MS = 120_000
KEYS_AT_A_PACE = """async ([keys, apartMs]) => {
    const start = performance.now();
    for (const [n, key] of keys.entries()) {
        const event = new KeyboardEvent("keydown", {key, bubbles: true});
        Object.defineProperty(event, "timeStamp", {value: start + n * apartMs});
        document.activeElement.dispatchEvent(event);
        for (let turn = 0; turn < 100; turn++) await null;  // the next sample is shown meanwhile
    }
}"""
TILES_IN_SIGHT = """() => {
    const grid = document.querySelector("[data-cy=fo-grid]");
    const top = grid?.getBoundingClientRect().top;
    const tiles = [...(grid?.querySelectorAll("[data-cy=looker]") ?? [])];
    const isInSight = (box) => box.bottom > top && box.top < innerHeight;
    return tiles.filter((t) => isInSight(t.getBoundingClientRect())).map((t) => t.textContent);
}"""


class App:
    def __init__(self, page, lab, database):
        self.page, self.lab, self.database = page, lab, database
        self.panel = page.locator(".pcdata-review")
        self.message = self.panel.locator(".message")
        self.tiles = page.locator("[data-cy=fo-grid] [data-cy=looker]")
        self.modal = page.locator("[data-cy=modal]")
        self.form = page.locator("[data-cy=operators-prompt-modal]")

    def row(self, source):
        (sample,) = pcdata.open(self.lab).samples(source=source)
        return sample

    def catch_up(self):
        """Wait until the App has all that other commands did, and has drawn its views again."""
        documents = self.database[self.database.datasets.find_one()["sample_collection_name"]]
        for _ in range(2):  # the second change is shown only after all of the first
            note, deadline = str(uuid4()), time.monotonic() + PATIENCE_MS / 1000
            pcdata.annotate(self.lab, self.row("card-10-a.jpg").sample_id, note=note)
            while not documents.find_one({"note": note}):
                assert time.monotonic() < deadline
                time.sleep(0.1)

    def operator(self, name, **params):
        self.page.evaluate("([name, p]) => __foo__.executeOperator(name, p)", [name, params])

    def tab(self, name):
        self.page.locator("[data-cy^=panel-tab]").filter(has_text=name).click()

    def view(self, name, count):
        self.page.click("[data-cy=saved-views-selection]")
        self.page.get_by_role("option").filter(has_text=name).first.click()
        self.counts(count)

    def slice(self, name):
        self.operator("set_group_slice", slice=name)
        expect(self.page.locator("[data-cy=selector-slice]")).to_have_value(name)

    def filter(self, field, value):
        self.page.click(arrow := f"[data-cy=sidebar-field-arrow-enabled-{field}]")
        self.page.click(f"[data-cy=checkbox-{value}]")
        self.page.click(arrow)

    def counts(self, count):
        shown = self.page.locator("[data-cy=entry-counts]")
        expect(shown).to_have_text(re.compile(rf"^{count} (groups? with slice|samples?)"))

    def select(self, *sources):
        ids = [str(object_id(self.row(source).sample_id, "photo")) for source in sources]
        self.operator("set_selected_samples", samples=ids)
        expect(self.page.locator("[data-cy^=panel-tab]").first).to_contain_text(f"{len(ids)}")

    def press(self, key, then):
        """Press a key, and wait for the screen that is headed so."""
        self.page.wait_for_timeout(260)  # or it would be a double press
        self.page.keyboard.press(key)
        self.shows(then)

    def slip(self, *keys, apart_ms=100):
        """Press keys at this pace, however busy the machine is."""
        self.page.evaluate(KEYS_AT_A_PACE, [keys, apart_ms])

    def tiles_in_sight(self):
        return self.page.evaluate(TILES_IN_SIGHT)

    def has_in_sight(self, subject):
        self.page.wait_for_function(f"({TILES_IN_SIGHT})().some((t) => t.includes({subject!r}))")

    def shows(self, heading):
        expect(self.panel.locator(".body")).to_have_attribute("aria-busy", "false")
        expect(self.panel.locator("h2")).to_have_text(heading)

    def is_open(self, source):
        sample_id = str(object_id(self.row(source).sample_id, "group"))
        self.page.wait_for_url(re.compile(f"groupId={sample_id}"))
        expect(self.modal.get_by_text("Accept", exact=True)).to_be_visible()

    def says(self, field, words):
        expect(self.modal.locator(f"[data-cy=sidebar-entry-{field}]")).to_have_text(words)

    def button(self, name):
        self.modal.get_by_text(name, exact=True).first.click()


@pytest.fixture(scope="module")
def running(doubtful_once, tmp_path_factory, viewing, with_no_password, chromium):
    folder = tmp_path_factory.mktemp("browser")
    lab = shutil.copytree(doubtful_once, folder / "lab")
    nothing_else = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with (
        with_no_password(folder / "theirs") as uri,
        MongoClient(uri) as client,
        patch.dict("os.environ", {URI_VARIABLE: uri}),
        viewing(lab, "--review") as (url, _),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=chromium, args=[nothing_else])
        page, troubles = browser.new_page(viewport={"width": 1280, "height": 800}), []
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        page.on("response", lambda answer: answer.status == 403 and troubles.append(answer.url))
        page.on("pageerror", lambda error: "/web/" in error.stack and troubles.append(error))
        with patch("webbrowser.open", page.goto), opened_in_browser(url, folder):
            expect(page.locator(".pcdata-review h2")).to_have_text("codeless-2.jpg")
        assert "view=captures" in page.url  # and not the selfies
        yield App(page, lab, client.fiftyone)
        assert not troubles and not (lab / "cache/fiftyone").exists()


@pytest.fixture
def app(running):
    """The grid of all captures, whatever the last test left."""
    running.catch_up()
    if running.modal.count():
        running.operator("close_sample")
    running.operator("clear_selected_samples")
    running.operator("clear_sidebar_filters")
    running.tab("Samples")
    running.slice("photo")
    if "view=captures" not in running.page.url:
        running.view("captures", 29)
    return running
