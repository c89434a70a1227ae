"""`pcdata view` as a process of its own: its server, and whom that lets in."""

import json
import time
from urllib.parse import urljoin, urlsplit

import psutil
import pytest
import requests

import pcdata
from pcdata.fiftyone_app.copies import own_folder
from pcdata.fiftyone_app.database import client_of, running_in
from pcdata.fiftyone_app.erase import erase_own_copy
from pcdata.lab.curation.decisions import reject
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

PATIENCE_S = 120
GUARDED = [("GET", path) for path in ("/", "/?token=old", "/media?filepath=x", "/plugins")]
GUARDED += [("POST", path) for path in ("/graphql", "/events", "/tag", "/operators/execute")]


def row(dataset, source):
    rows = map(json.loads, (dataset / "manifest.jsonl").read_text().splitlines())
    return next(row for row in rows if row["source"] == source)


def test_a_subject_can_withdraw_once_the_app_has_stopped(built, viewing):
    with viewing(built):
        pass
    assert pcdata.withdraw(built, "subject-b", jobs=IN_PROCESS).erased
    files = (path for path in built.rglob("*") if path.is_file())
    assert not [path for path in files if b"subject-b" in path.read_bytes()]


def test_the_server_keeps_to_loopback_and_in_step_with_the_folder(built, viewing):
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
            erase_own_copy(store)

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


def test_the_app_opens_on_a_dataset_with_no_samples(issued, viewing):
    with viewing(issued) as (url, _), requests.Session() as web:
        web.trust_env = False
        web.get(url).raise_for_status()
        panel = {"operator_uri": "@pcdata/curation/pcdata_overview"}
        panel |= {"dataset_name": urlsplit(url).path.rpartition("/")[2]}
        panel["params"] = {"panel_id": "overview", "__method__": "on_load"}
        answer = web.post(urljoin(url, "/operators/execute"), json=panel)
        assert "It needs accepted captures" in answer.text


def test_a_release_is_shown_and_takes_no_decision(built, tmp_path, viewing):
    pcdata.export(built, tmp_path / "release")
    with viewing(tmp_path / "release") as (url, _), requests.Session() as web:
        web.trust_env = False
        web.get(url).raise_for_status()

        def ask(what, **params):
            call = {"operator_uri": "@pcdata/curation/review_request"}
            call |= {"dataset_name": urlsplit(url).path.rpartition("/")[2]}
            call |= {"params": {"ask": what, **params}}
            return web.post(urljoin(url, "/operators/execute"), json=call).json()["result"]

        sample = next(pcdata.open(tmp_path / "release").samples()).sample_id
        (screen,) = ask("screens", samples=[sample])["answer"]
        face = web.get(urljoin(url, "/media"), params={"filepath": screen["face"]["path"]})
        assert face.headers["content-type"] == "image/png"
        assert "takes no decisions" in screen["refusals"]["accept"]
        refused = ask("reject", sample=sample, seen=screen["seen"], reason="creased")
        assert "takes no decisions" in refused["refusal"]
