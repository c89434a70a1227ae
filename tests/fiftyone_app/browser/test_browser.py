"""What a curator sees and does.

The App is slow to start, so the tests share one page, and each decides on samples of its own.
"""

import re
import shutil
import threading
from contextlib import contextmanager
from datetime import date

import numpy as np
import PIL.Image
from playwright.sync_api import expect

import pcdata
from pcdata.fiftyone_app.sync import object_id
from pcdata.imaging.decode import read_image
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

MIDDLE_OF_OPEN_SAMPLE = """() => {
    const canvas = document.querySelector("[data-cy=group-sample-wrapper] canvas");
    const pixels = canvas?.getContext("2d").getImageData(canvas.width / 2, canvas.height / 2, 4, 1);
    return pixels?.data.some(Boolean) ? `${pixels.data}` : undefined;
}"""
# WCAG's ratio, for the open sample's least readable value in the sidebar.
LEAST_CONTRAST = """() => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
        .map((value, n) => [0.2126, 0.7152, 0.0722][n] * (value / 255) ** 2.2)
        .reduce((sum, part) => sum + part, 0.05);
    const ground = (node, colour = getComputedStyle(node).backgroundColor) =>
        colour.startsWith("rgba") ? ground(node.parentElement) : colour;
    const values = document.querySelectorAll("[data-cy=modal] [data-cy^=sidebar-entry-]");
    const leaves = [...values].flatMap((value) => [value, ...value.querySelectorAll("*")])
        .filter((node) => node.textContent && !node.children.length);
    const ratios = leaves.map((leaf) => light(getComputedStyle(leaf).color) / light(ground(leaf)));
    return leaves.length && Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@contextmanager
def held_by_a_build(lab):
    holding, release = threading.Event(), threading.Event()

    def hold():
        with Store(lab).exclusive():
            holding.set()
            release.wait()

    threading.Thread(target=hold, daemon=True).start()
    holding.wait()
    try:
        yield
    finally:
        release.set()


def test_a_fingers_slips_store_nothing_that_was_not_meant(app):
    page, panel, journal = app.page, app.panel, Store(app.lab).journal
    decisions = len(journal.ledger().history)
    app.tab("Review")
    app.shows("codeless-2.jpg")
    app.slip("1", "1")  # card 11, though 1 marks the likeliest card and a subject is called 11
    expect(panel.locator(".beside")).to_contain_text(re.compile(r"Enter names it as ?No. 011"))
    app.press("Escape", "codeless-2.jpg")
    app.slip("2", "Enter")  # card 2, though 2 marks a forged card with the same face
    expect(panel.locator(".beside")).to_contain_text(re.compile(r"Enter names it as ?No. 002"))
    app.press("Escape", "codeless-2.jpg")
    page.keyboard.down("w")
    page.keyboard.down("w")  # held
    page.keyboard.up("w")
    expect(panel.locator("input")).to_have_value("")
    app.press("Escape", "codeless-2.jpg")
    assert len(journal.ledger().history) == decisions

    page.keyboard.press("s")
    app.press("b", "codeless-2.jpg")  # so the next one has loaded
    app.slip("R", "R")  # twice, with Caps Lock
    expect(app.message).to_contain_text("Saved: codeless-2.jpg is rejected")
    app.shows("codeless.jpg")
    assert len(journal.ledger().history) == decisions + 1
    app.press("u", "codeless-2.jpg")

    page.wait_for_timeout(260)
    panel.get_by_role("button", name="Reject: codes").dblclick()
    expect(app.message).to_contain_text("Saved: codeless-2.jpg is rejected")
    app.press("u", "codeless-2.jpg")

    app.slip("1", "Enter", apart_ms=800)  # too slow to be taken for a number
    expect(app.message).to_contain_text("1 named the candidate with that mark.")
    app.shows("codeless.jpg")
    app.press("u", "codeless-2.jpg")

    pcdata.reject(app.lab, app.row("codeless-2.jpg").sample_id, "creased", who="colleague")
    app.press("1", "codeless.jpg")
    expect(app.message).to_contain_text("codeless-2.jpg: It was decided or changed meanwhile")
    assert app.row("codeless-2.jpg").reason == "creased"
    pcdata.undo(app.lab)
    app.press("b", "codeless-2.jpg")


def test_one_key_decides_each_sample_and_undo_takes_back_only_my_own(app):
    page, panel = app.page, app.panel
    app.tab("Review")
    app.shows("codeless-2.jpg")
    expect(panel.locator(".count")).to_have_text("3 left of 3 · needs review")
    expect(panel.locator(".about")).to_contain_text("Neither code could be read. Name the card")
    expect(panel.locator(".pick")).to_have_count(5)
    expect(panel.locator(".pick").first).to_have_text("1No. 002 · subject-b")
    app.press("f", "codeless-2.jpg")
    expect(panel.locator(".captured")).to_contain_text("No. 002 · subject-b")
    app.press("a", "codeless-2.jpg")
    expect(app.message).to_contain_text("has no label to accept")

    app.press("1", "codeless.jpg")
    expect(app.message).to_have_text("Saved: codeless-2.jpg (No. 002 · subject-b) is accepted.")
    pcdata.annotate(app.lab, app.row("codeless.jpg").sample_id, note="mine", who="colleague")
    app.press("u", "codeless-2.jpg")
    expect(app.message).to_contain_text("Undone: codeless-2.jpg is in review")
    assert (app.row("codeless-2.jpg").status, app.row("codeless.jpg").note) == ("review", "mine")
    app.press("r", "codeless.jpg")

    page.keyboard.type("009")  # a slip: the face is not that card's
    expect(panel.locator(".beside")).to_contain_text("No. 009 · subject-i")
    app.press("Enter", "swapped.jpg")
    expect(app.message).to_contain_text("(portrait-differs). Look at it again.")
    app.press("ArrowLeft", "codeless.jpg")
    page.keyboard.type("n4")
    app.press("Enter", "swapped.jpg")
    expect(app.message).to_have_text("Saved: codeless.jpg (No. 004 · subject-d) is accepted.")

    page.reload()
    app.shows("swapped.jpg")
    expect(panel.locator(".count")).to_contain_text("1 left of 3")
    page.keyboard.type("oforgd")
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("e")
    app.press("Enter", "All done")
    expect(panel).to_contain_text("1 accepted, 2 rejected. Among them: 1 relabelled.")

    shutil.copytree(app.lab, moved := app.lab.with_name("moved"))
    shutil.rmtree(moved / "cache")
    decided = pcdata.open(moved).samples(source=["codeless-2.jpg", "codeless.jpg", "swapped.jpg"])
    assert [(s.reason, s.card_number, s.decided_by) for s in decided] == [
        ("codes-unreadable", None, "curator"),
        (None, 4, "curator"),
        ("forged", 5, "curator"),
    ]
    app.tab("Samples")
    app.view("needs review", 0)
    hint = "getComputedStyle(document.querySelector('[data-cy=fo-grid]'), '::after').content"
    page.wait_for_function(f"{hint}.includes('No sample fits')")


def test_dragged_corners_turn_a_card_upright_and_every_screen_shows_the_new_pictures(app):
    page, sample = app.page, app.row("card-8-a.jpg")
    upright = read_image(app.lab / sample.face)
    upside_down = np.add(np.roll(sample.corners, 2, axis=0), [25, 0])
    pcdata.correct_corners(app.lab, sample.sample_id, upside_down, exact=True)
    app.catch_up()

    def shown_face_is_upright():
        address = app.panel.locator(".face img").get_attribute("src")
        pixels = """async (src) => {
            const canvas = new OffscreenCanvas(8, 8).getContext("2d");
            canvas.imageSmoothingQuality = "high";
            canvas.drawImage(document.querySelector(`img[src="${src}"]`), 0, 0, 8, 8);
            return [...canvas.getImageData(0, 0, 8, 8).data.filter((_, at) => at % 4 < 3)];
        }"""
        small = np.ravel(PIL.Image.fromarray(upright).resize((8, 8)))
        return np.corrcoef(page.evaluate(pixels, address), small)[0, 1] > 0.9

    app.select("card-8-a.jpg")
    app.tab("Review")
    app.shows("card-8-a.jpg")
    assert not shown_face_is_upright()
    page.keyboard.press("c")
    ring, result = app.panel.locator("circle").first, app.panel.locator(".result img")
    ring.hover()
    box, before = ring.bounding_box(), result.get_attribute("style")
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 - 8, box["y"] + box["height"] / 2)
    assert result.get_attribute("style") != before
    page.mouse.up()
    page.keyboard.press("Enter")
    expect(app.message).to_have_text("Saved: card-8-a.jpg (No. 008 · subject-h) is accepted.")
    app.shows("card-8-a.jpg")
    assert shown_face_is_upright()
    assert np.abs(np.subtract(app.row("card-8-a.jpg").corners, sample.corners)).max() < 1

    app.press("a", "All done")  # which must not outlive the crop that it judged
    app.press("b", "card-8-a.jpg")
    with page.expect_response(lambda answer: '"fit"' in (answer.request.post_data or "")):
        page.keyboard.press("c")
    page.keyboard.type("tte", delay=100)
    expect(app.message).to_contain_text("is in review (portrait-differs)")
    app.shows("card-8-a.jpg")
    assert not shown_face_is_upright()

    app.operator("clear_selected_samples")
    app.tab("Samples")
    app.slice("face")
    expect(page.locator("[data-cy=checkbox-landmarks] input")).not_to_be_checked()
    app.tiles.filter(has_text="subject-h").first.click()
    app.says("status", "review")
    before = page.wait_for_function(MIDDLE_OF_OPEN_SAMPLE).json_value()
    app.button("Undo")
    page.wait_for_function(f"![undefined, {before!r}].includes(({MIDDLE_OF_OPEN_SAMPLE})())")
    expect(page.locator("[data-cy=group-carousel]")).to_contain_text("accepted")


def test_an_open_sample_keeps_its_arrows_its_form_and_its_buttons(app):
    page = app.page
    accepted = pcdata.status(app.lab).counts.accepted
    app.view("random audit", accepted)
    app.filter("status", "accepted")  # so that a rejected sample leaves the grid
    app.tiles.first.click()
    page.wait_for_url(re.compile("groupId"))
    samples = sorted(pcdata.open(app.lab).samples(), key=lambda sample: sample.source)
    first = next(s for s in samples if str(object_id(s.sample_id, "group")) in page.url)
    second = samples[samples.index(first) + 1]

    app.button("Reject")
    expect(app.form).to_contain_text(f"Reject: {first.source}")
    app.form.locator("input").fill("creased")
    app.form.get_by_text("Reason", exact=True).click()
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("ArrowRight")
    app.form.get_by_role("button", name="Reject").click()
    app.says("reason", "creased")
    assert [app.row(each.source).status for each in (first, second)] == ["rejected", "accepted"]

    pcdata.annotate(app.lab, second.sample_id, note="mine", who="colleague")
    expect(app.form).to_have_count(0)
    page.keyboard.press("ArrowRight")
    app.is_open(second.source)
    app.button("Undo")
    expect(page.get_by_text(f"Undone: {first.source}")).to_be_visible()
    app.is_open(first.source)
    app.says("status", "accepted")
    assert app.row(second.source).note == "mine"

    page.reload()
    app.is_open(first.source)
    for theme in ("light", "dark"):
        page.locator("[data-testid$=ModeIcon]").dispatch_event("click")
        expect(page.locator("html")).to_have_attribute("data-mui-color-scheme", theme)
        page.wait_for_function(f"({LEAST_CONTRAST})() > 3")
    app.button("Review")
    app.shows(first.source)
    expect(app.panel.locator(".count")).to_contain_text("· random audit, filtered")


def test_a_filter_and_the_place_outlast_a_decision_a_slice_and_the_overview(app):
    page, count = app.page, f"{pcdata.status(app.lab).counts.accepted} of 29"
    app.filter("status", "accepted")
    app.counts(count)
    page.set_viewport_size({"width": 1280, "height": 450})  # so that the few tiles can scroll far

    def is_in_place():
        app.counts(count)
        app.has_in_sight("subject-g")
        assert not any("subject-a" in tile for tile in app.tiles_in_sight())

    app.has_in_sight("subject-a")
    page.mouse.move(700, 300)
    for _ in range(100):
        if "subject-a" not in (tiles := "".join(app.tiles_in_sight())) and "-g" in tiles:
            break
        page.mouse.wheel(0, 100)
        page.wait_for_timeout(200)
    app.tab("Overview")
    expect(page.get_by_text("planned captures")).to_be_visible()
    app.tab("Samples")
    is_in_place()
    app.tab("Review")
    expect(app.panel.locator(".count")).to_contain_text("· captures, filtered")
    app.press("a", re.compile("jpg"))
    expect(app.message).to_contain_text("Saved")
    app.tab("Samples")
    is_in_place()
    app.slice("card")
    is_in_place()
    app.tab("Overview")
    decided = sum(sample.decided for sample in pcdata.open(app.lab).samples())
    expect(page.get_by_text(f"Decided by a person: {decided}.")).to_be_visible()
    page.set_viewport_size({"width": 1280, "height": 800})


def test_a_selection_gets_a_clear_form_and_a_waiting_decision_shows_as_such(app):
    page, sources = app.page, [f"card-{number}-b.jpg" for number in (1, 2, 4, 5, 6)]
    app.select(*sources)
    page.locator("[data-cy=fo-grid-actions] [data-testid=ExpandMoreIcon]").click()
    page.get_by_text("Reject", exact=True).last.click()
    expect(app.form).to_contain_text("Reject: 5 samples")
    app.form.locator("input").click()  # fails if anything lies over it
    page.keyboard.type("creased")
    app.form.get_by_text("Reason", exact=True).click()
    with held_by_a_build(app.lab):
        app.form.get_by_role("button", name="Reject").click()
        expect(app.tiles.filter(has_text="waiting").first).to_contain_text("to be rejected")
        app.select(sources[0])
        app.tab("Review")
        expect(app.panel.locator(".chip")).to_have_text("waiting: to be rejected")
    pcdata.build(app.lab, jobs=IN_PROCESS)
    assert {app.row(source).reason for source in sources} == {"creased"}
    pcdata.undo(app.lab)


def test_the_views_show_scores_twins_and_what_a_forged_card_is(app):
    page = app.page
    counts = pcdata.status(app.lab).counts
    app.view("rejected by reason", counts.rejected - 1)  # less the file with no card
    app.view("selfies", 1)
    app.view("worst genuine scores", counts.accepted - 1)  # less the forged card
    expect(app.tiles.first).to_contain_text(re.compile(r"0\.\d"))
    app.view("closest impostors", counts.accepted - 1)
    expect(app.tiles.first).to_contain_text(re.compile(r"0\.\d+ like subject-"))
    app.view("near duplicates", 1)
    app.tab("Review")
    expect(app.panel.locator(".beside")).to_contain_text(
        re.compile("Near duplicate of ?(copy|card-3)")
    )
    expect(app.panel.get_by_role("button", name="Reject: near-duplicate")).to_be_visible()
    app.tab("Samples")
    app.view("attacks", 1)
    expect(app.tiles).to_contain_text(["swap"])
    app.tab("Review")
    app.shows("forged.jpg")
    expect(app.panel.locator(".about")).to_contain_text("attack: swap")
    printed, claimed = app.panel.locator(".beside figure").all()[:2]
    expect(printed).to_contain_text(re.compile(r"No. 011 .* \(swap\)"))
    assert ".printed.jpg" in printed.locator("img").get_attribute("src")
    expect(claimed).to_contain_text("Claims to be")

    app.tab("Overview")
    status = pcdata.status(app.lab)
    counts, plan = status.counts, status.coverage
    figures = f"{counts.samples} samples: {counts.accepted} accepted, {counts.review} to review"
    expect(page.get_by_text(figures)).to_be_visible()
    expect(
        page.get_by_text(f"{plan.wanted - plan.missing} of {plan.wanted} planned")
    ).to_be_visible()
    expect(page.get_by_text("Attacks, which count for nobody: 1.")).to_be_visible()
    expect(page.get_by_text("<b>Maximilian…")).to_be_visible()
    assert page.locator(".nsewdrag").first.bounding_box()["height"] > 120


def test_the_reshoot_list_has_its_date_and_says_what_would_count(running, built, edit_recipe):
    edit_recipe(built, rigs=["window"])
    with running.page.context.browser.new_page() as page:
        page.goto(pcdata.status(built).reshoot_list.resolve().as_uri())
        expect(page.get_by_text(f"As of {date.today()}")).to_be_visible()
        expect(page.get_by_text("pcdata batches lab --amend 1 --rig RIG")).to_be_visible()
