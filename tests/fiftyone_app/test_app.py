"""`pcdata view` as a curator uses it: a process of its own, and a browser."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest.mock import patch
from urllib.parse import urljoin, urlsplit

import psutil
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

import pcdata
from pcdata.fiftyone_app.copies import own_folder
from pcdata.fiftyone_app.database import client_of, running_in
from pcdata.fiftyone_app.erase import erase_from_fiftyone
from pcdata.lab.curation.decisions import reject
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store
from pcdata.token_guard import opened_in_browser
from pcdata.workers import IN_PROCESS

PATIENCE_S = 120
GUARDED = [("GET", path) for path in ("/", "/?token=old", "/media?filepath=x", "/plugins")]
GUARDED += [("POST", path) for path in ("/graphql", "/events", "/tag", "/operators/execute")]


@contextmanager
def viewing(dataset):
    words = ["view", str(dataset), "--port", "0", "--no-browser", "--who", "curator", "--json"]
    with psutil.Popen([sys.executable, "-m", "pcdata", *words], stdout=subprocess.PIPE) as view:
        try:
            url = json.loads(view.stdout.readline())["url"]
            started = view.children(recursive=True)
            yield url, [view, *started]
        finally:
            view.terminate()
    assert view.returncode == 0 or sys.platform == "win32"
    assert not psutil.wait_procs(started, timeout=10)[1]


@contextmanager
def browsing(chromium, url, folder):
    """Enters as `view` has a browser do."""
    nothing_else = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[nothing_else])
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.set_default_timeout(1000 * PATIENCE_S)
        expect.set_options(timeout=1000 * PATIENCE_S)
        page.add_locator_handler(page.get_by_role("button", name="Dismiss"), lambda it: it.click())
        refused = []
        page.on("response", lambda answer: answer.status == 403 and refused.append(answer.url))
        with patch("webbrowser.open", page.goto), opened_in_browser(url, folder):
            page.wait_for_selector("[data-cy=looker] canvas")
        yield page
        assert not refused


def row(dataset, source):
    rows = map(json.loads, (dataset / "manifest.jsonl").read_text().splitlines())
    return next(row for row in rows if row["source"] == source)


def test_a_curator_clears_the_review_and_the_decisions_outlast_the_database(
    built, mongod, chromium
):
    with viewing(built) as (url, _), browsing(chromium, url, built / "cache") as page:
        tiles = page.locator("[data-cy=fo-grid] [data-cy=looker]")
        opened, form = (page.locator(f"[data-cy={n}]") for n in ("modal", "operators-prompt-modal"))
        page.click("[data-cy=saved-views-selection]")
        page.get_by_text("needs review").click()
        expect(tiles).to_have_count(2)

        tiles.filter(has_text="portrait-differs").click()
        opened.get_by_text("Note", exact=True).click()
        form.locator("input").first.fill("the print is right")
        form.get_by_role("button", name="Note").click()
        expect(opened.locator("[data-cy=sidebar-entry-note]")).to_have_text("the print is right")
        opened.get_by_text("Accept", exact=True).click()

        expect(opened.get_by_text("codes-unreadable").first).to_be_visible()  # the next one opens
        opened.get_by_text("Undo", exact=True).click()
        expect(form.get_by_text("On swapped.jpg, by curator")).to_be_visible()
        form.get_by_role("button", name="Cancel").click()
        opened.get_by_text("Relabel", exact=True).click()
        form.get_by_text("004 subject-d").click()
        form.get_by_role("button", name="Relabel").click()
        expect(opened).to_have_count(0)
        expect(tiles).to_have_count(0)

        actions = page.locator("[data-cy=fo-grid-actions]")
        actions.get_by_text("Undo", exact=True).click()
        form.get_by_role("button", name="Undo").click()
        expect(tiles).to_have_count(1)
        tiles.hover()
        tiles.locator("[data-cy=looker-checkbox-]").click()
        actions.get_by_text("Relabel", exact=True).click()
        form.get_by_text("004 subject-d").click()
        form.get_by_role("button", name="Relabel").click()
        expect(tiles).to_have_count(0)

        page.click("[data-cy=new-panel-btn]")
        page.get_by_text("Overview").click()
        expect(page.get_by_text("0 to review")).to_be_visible()
        expect(page.get_by_text("false non-match rate")).to_be_visible()

    shutil.rmtree(built / "cache")
    (built / "manifest.jsonl").unlink()
    pcdata.build(built, jobs=IN_PROCESS)
    for source, number in (("swapped.jpg", 5), ("codeless.jpg", 4)):
        decided = [row(built, source)[name] for name in ("status", "card_number", "decided_by")]
        assert decided == ["accepted", number, "curator"]
    assert row(built, "swapped.jpg")["note"] == "the print is right"


def test_a_subject_can_withdraw_once_the_app_has_stopped(built, mongod):
    with viewing(built):
        pass
    assert pcdata.withdraw(built, "subject-b", jobs=IN_PROCESS).erased
    files = (path for path in built.rglob("*") if path.is_file())
    assert not [path for path in files if b"subject-b" in path.read_bytes()]


def test_the_server_keeps_to_loopback_and_in_step_with_the_folder(built, mongod):
    store, web = Store(built), requests.Session()
    web.trust_env = False
    with viewing(built) as (url, started), client_of(running_in(own_folder(store))) as client:
        sockets = [each for process in started for each in process.net_connections("inet")]
        listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
        assert listening == ["127.0.0.1"] * 2
        for method, path in GUARDED:
            assert web.request(method, urljoin(url, path), timeout=30).status_code == 403
        passwords = url.partition("token=")[2], urlsplit(running_in(own_folder(store))).password
        words = " ".join(word for process in started for word in process.cmdline())
        files = [path.read_bytes() for path in built.rglob("*") if path.is_file()]
        for password in passwords:
            assert password not in words and not any(password.encode() in file for file in files)
        assert web.get(url).status_code == 200
        for header in ({"Host": "example.org"}, {"Origin": "https://example.org"}):
            assert web.get(url, headers=header).status_code == 403
        with pytest.raises(PcdataError, match="Stop it with Ctrl-C"):
            erase_from_fiftyone(store)

        copy = client.fiftyone.datasets.find_one()
        documents = client.fiftyone[copy["sample_collection_name"]]
        photo = documents.find_one({"source": "swapped.jpg", "group.name": "photo"})
        preview = web.get(urljoin(url, "/media"), params={"filepath": photo["filepath"]})
        assert preview.headers["content-type"] == "image/jpeg"
        key = web.get(urljoin(url, "/media"), params={"filepath": str(store.key_path)})
        assert key.status_code == 404

        tagging = {"sample_ids": [str(photo["_id"])], "changes": {"odd": True}, "slice": "photo"}
        web.post(urljoin(url, "/tag"), json={"dataset": copy["name"], **tagging}).raise_for_status()
        assert row(built, "swapped.jpg")["tags"] == ["odd"]

        reject(built, photo["sample_id"], "forged")
        deadline = time.monotonic() + PATIENCE_S
        while documents.count_documents({"reason": "forged", "tags": "odd"}) != 4:
            assert time.monotonic() < deadline
            time.sleep(0.2)


def test_the_app_opens_on_a_dataset_with_no_samples(issued, mongod):
    with viewing(issued) as (url, _), requests.Session() as web:
        web.trust_env = False
        web.get(url).raise_for_status()
        panel = {"operator_uri": "@pcdata/curation/pcdata_overview"}
        panel |= {"dataset_name": urlsplit(url).path.rpartition("/")[2]}
        panel["params"] = {"panel_id": "overview", "__method__": "on_load"}
        answer = web.post(urljoin(url, "/operators/execute"), json=panel)
        assert "It needs accepted captures" in answer.text
