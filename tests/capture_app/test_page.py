import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import pcdata
from pcdata.capture_app.checking import Checking
from pcdata.store.store import Store

PATIENCE_MS = 60_000
SOME_KEPT = re.compile(r"^[1-9]\d* kept")


@pytest.fixture(scope="module")
def filming(tmp_path_factory, issued_once, artwork, frame_of):
    """filming(1, 2): a new browser, whose camera shows those cards in nine poses."""

    def launch(*numbers):
        film = tmp_path_factory.mktemp("film") / "film.mjpeg"
        cards = [artwork(issued_once, number) for number in numbers]
        film.write_bytes(b"".join(frame_of(cards, step) * 7 for step in range(9)))
        flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield launch


@pytest.fixture(scope="module")
def browser(filming):
    return filming(1, 2)


@contextmanager
def phone(browser, url, permissions=("camera",)):
    size = {"width": 390, "height": 750}
    with browser.new_context(viewport=size, has_touch=True, permissions=list(permissions)) as own:
        page, errors = own.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        yield page
        assert not errors


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_capture_through_a_lost_connection_and_a_reload(browser, issued, serving, edit_recipe):
    edit_recipe(issued, rigs=["desk", "<b>hand</b>"])
    with serving(issued) as url, phone(browser, url) as page:
        page.get_by_label("Device").fill("Pixel & <i>8</i>")
        page.locator("select[name=rig]").select_option("<b>hand</b>")
        press(page, "Start")
        expect(page.locator("#tally")).to_have_text(SOME_KEPT)
        expect(page.locator("canvas")).to_have_attribute("aria-label", re.compile(r"#1 \d+/10"))
        page.context.set_offline(True)
        expect(page.locator("#say")).to_have_text(re.compile("No connection.*kept is saved"))
        assert int(page.inner_text("#tally").split()[0]) <= 2 * len(Store(issued).sources.keys())
        page.context.set_offline(False)
        expect(page.locator("#say")).not_to_contain_text("No connection")
        page.reload()
        expect(page.get_by_label("Device")).to_have_value("Pixel & <i>8</i>")
        expect(page.locator("#tally")).to_have_text(SOME_KEPT)
    (batch,) = pcdata.list_batches(issued).batches
    assert (batch.settings.device, batch.settings.rig) == ("Pixel & <i>8</i>", "<b>hand</b>")


def test_two_phones_work_at_once(browser, filming, issued, serving):
    # Each films its own cards: a frame that the other phone sent first would not be kept again.
    with (
        filming(3, 4) as other,
        serving(issued) as url,
        phone(browser, url) as first,
        phone(other, url) as second,
    ):
        for page, name in ((first, "one"), (second, "two")):
            page.get_by_label("Device").fill(name)
            press(page, "Start")
            expect(page.locator("#tally")).to_have_text(SOME_KEPT)
        for page, card in ((first, 1), (second, 3)):
            outlines = re.compile(rf"#{card} [1-9]\d*/10")
            expect(page.locator("canvas")).to_have_attribute("aria-label", outlines)
    batches = pcdata.list_batches(issued).batches
    assert {batch.settings.device for batch in batches} == {"one", "two"}


def test_a_wrong_or_old_token_gets_nothing(browser, issued, serving):
    with phone(browser, "about:blank") as page:
        with serving(issued) as url:
            assert page.goto(url + "x").status == 403
            expect(page.locator("body")).to_contain_text("Open the whole address")
            page.goto(url)
            expect(page.locator("#start")).to_be_enabled()
        with serving(issued, urlsplit(url).port):
            press(page, "Start")
            expect(page.locator("#say")).to_contain_text("Open the new address")
    assert not Store(issued).sources.keys()


def test_with_the_camera_denied_the_gallery_works(browser, issued, serving, artwork, frame_of):
    photos = {"card.jpg": frame_of([artwork(issued, 3)]), "desk.jpg": frame_of([])}
    with serving(issued) as url, phone(browser, url, permissions=()) as page:
        press(page, "Start")
        expect(page.locator("#say")).to_contain_text("The camera was denied. Allow it")
        files = [{"name": n, "mimeType": "image/jpeg", "buffer": b} for n, b in photos.items()]
        page.get_by_label("Gallery").set_input_files(files)
        expect(page.locator("#say")).to_contain_text("kept: 1 of 2. desk.jpg: No card was found")
    assert [source.name for source in Store(issued).sources.all().values()] == ["card.jpg"]


def test_a_verdict_is_shown_only_while_pcdata_answers(browser, issued, serving):
    with serving(Checking(issued / "print/verifier.json")) as url, phone(browser, url) as page:
        press(page, "Start")
        expect(page.locator("#verdict")).to_have_text("Genuine")
        page.context.set_offline(True)
        expect(page.locator("#say")).to_contain_text("No connection")
        expect(page.locator("#verdict")).to_be_hidden()
