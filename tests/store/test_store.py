import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcdata import PcdataError
from pcdata.model import events
from pcdata.store import journal
from pcdata.store.files import atomic_path
from pcdata.store.ledger import Ledger
from pcdata.store.store import Store

hashes = st.sampled_from([letter * 64 for letter in "abcdef"])
OPENED = events.BatchOpened(batch=1, settings=events.BatchSettings(), request="")


@given(st.lists(st.tuples(st.booleans(), hashes), max_size=12))
def test_every_reader_of_the_journal_sees_the_same_sources(steps):
    with tempfile.TemporaryDirectory() as folder:
        writers, expected = [Store.create(folder, ""), Store(folder)], set()
        writers[0].journal.append(OPENED)
        for turn, (adds, source) in enumerate(steps):
            added = events.SourcesAdded(batch=1, sources=(source,))
            removed = events.SourcesRemoved(why="undone", sources=(source,))
            writers[turn % 2].journal.append(added if adds else removed)
            expected = expected | {source} if adds else expected - {source}
        for store in (*writers, Store(folder)):
            assert set(store.journal.ledger().sources) == expected


@pytest.mark.parametrize("lost", [0, 1, -1])
def test_a_missing_journal_entry_is_not_passed_over(tmp_path, lost):
    store = Store.create(tmp_path, "")
    for letter in "abc":
        store.journal.append(events.ResultsSaved(path=letter))
    (path := store.journal.entries()[lost]).unlink()
    with pytest.raises(PcdataError, match=f"{path.name} is missing"):
        Store(tmp_path).journal.ledger()


def test_an_erasure_reaches_a_reader_that_is_open(tmp_path):
    writer, reader = Store.create(tmp_path, ""), Store(tmp_path)
    writer.journal.append(events.ResultsSaved(path="a"))
    assert reader.journal.ledger().results == {"a"}
    writer.journal.erase(lambda event: None)
    assert reader.journal.ledger().results == set()


def test_a_snapshot_gives_the_same_ledger_and_never_outlasts_an_erasure(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_WORTH_A_SNAPSHOT", 3)
    writer, said = Store.create(tmp_path, ""), events.Curation()
    writer.journal.append(OPENED)
    for step in range(6):
        place = {"sample_id": "s", "source": "a" * 64, "frame": None, "outline": None}
        before, said = said, events.Curation(note=f"private {step}")
        writer.journal.append(
            events.Decision(step=str(step), who="", before=before, after=said, **place)
        )
        assert Store(tmp_path).journal.ledger() == writer.journal.ledger()
    assert b"private" in (tmp_path / "cache/ledger/snapshot.json").read_bytes()
    assert Store(tmp_path).journal.ledger().history.latest_on("a" * 64)[0].after == said
    writer.journal.erase(lambda event: None if isinstance(event, events.Decision) else event)
    assert not [p for p in tmp_path.rglob("*.json") if b"private" in p.read_bytes()]


def decision(before, after, undoes=None):
    place = {"sample_id": "s", "source": "a" * 64, "frame": None, "outline": None}
    return events.Decision(step="1", undoes=undoes, who="", before=before, after=after, **place)


def test_a_snapshot_does_not_hide_a_note_that_an_old_copy_brings_back(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_WORTH_A_SNAPSHOT", 1)
    store = Store.create(tmp_path / "lab", "")
    store.journal.append(OPENED, decision({}, {"note": "private"}))
    backup = shutil.copytree(store.root / "store", tmp_path / "backup")
    store.journal.erase(lambda event: None if isinstance(event, events.Decision) else event)
    assert not Store(store.root).journal.ledger().history
    shutil.copytree(backup, store.root / "store", dirs_exist_ok=True)
    assert Store(store.root).journal.ledger().history and store.journal.ledger().history


def test_a_damaged_snapshot_is_passed_over_and_a_lost_entry_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_WORTH_A_SNAPSHOT", 1)
    store, snapshot = Store.create(tmp_path, ""), tmp_path / "cache/ledger/snapshot.json"
    store.journal.append(decision({}, {"note": "right"}))
    store.journal.append(OPENED)
    snapshot.write_bytes(snapshot.read_bytes().replace(b"right", b"wrong"))
    assert Store(tmp_path).journal.ledger() == store.journal.ledger()
    store.journal.entries()[0].unlink()
    with pytest.raises(PcdataError, match="is missing"):
        Store(tmp_path).journal.ledger()


@given(st.lists(st.sampled_from(["accepted", "rejected", "undo", "note", 1, 2]), max_size=10))
def test_an_acceptance_holds_only_for_a_crop_that_was_accepted(steps):
    """The steps are written as format 1 has them, where new corners left the status alone."""
    ledger, said, past, judged = Ledger(), events.Curation(), [], set()
    for step in steps:
        if step == "undo":
            after = past.pop() if past else said
        elif step in (1, 2):
            after = said.model_copy(update={"corners": ((step, 0),) * 4})
        else:
            after = said.model_copy(update={"note" if step == "note" else "status": step})
        if after == said:
            continue
        ledger.apply(decision(said, after, undoes="1" if step == "undo" else None))
        past += [said] * (step != "undo")
        said, now = after, ledger.history[-1].after
        judged |= {said.corners} if step == "accepted" else set()
        assert now.corners == said.corners
        assert now.status != "accepted" or now.corners in judged
        assert now.status == said.status or step != "accepted"
        assert now.status == said.status or {1, 2} & set(steps)


def test_a_rename_that_is_refused_for_a_moment_is_tried_again(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 2, Path.replace

    def reluctant(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", reluctant)
    monkeypatch.setattr("pcdata.store.files._RENAME_WAITS_S", (0, 0))
    with atomic_path(tmp_path / "file") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "file").read_text() == "new"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("file", "old")]


@pytest.mark.parametrize(
    "version, words", [(3, "format 3.*Upgrade"), (0, "damaged"), ("two", "damaged")]
)
def test_only_a_newer_format_is_called_newer(tmp_path, version, words):
    record = Store.create(tmp_path, "").record.model_dump() | {"format_version": version}
    Path(tmp_path, "store/dataset.json").write_text(json.dumps(record))
    with pytest.raises(PcdataError, match=words):
        Store(tmp_path)


def test_spellings_of_one_name_are_one_subject(tmp_path):
    subjects = Store.create(tmp_path, "").add_subjects(dict.fromkeys(["Zoé", "zoe\u0301", "Zoe"]))
    assert subjects["Zoé"] == subjects["zoe\u0301"] != subjects["Zoe"]


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(PcdataError, match="holds other files"):
        Store.create(tmp_path, "")


def test_a_mistyped_name_is_met_with_the_dataset_beside_it(tmp_path):
    Store.create(tmp_path / "aberdeen-v2", "")
    with pytest.raises(PcdataError, match=r"Did you mean \S+/aberdeen-v2\?"):
        Store(tmp_path / "Aberdeen_v2")
    with pytest.raises(PcdataError, match=r"other\. Check the path"):
        Store(tmp_path / "other")


def test_a_record_that_was_read_before_is_still_checked(issued):
    card_id, card = next(iter(Store(issued).cards.all().items()))
    assert Store(issued).cards[card_id] == card
    (path,) = (issued / "store/cards").glob(f"{card_id}.*.record.json")
    path.write_bytes(path.read_bytes().replace(b"genuine", b"swap"))
    with pytest.raises(PcdataError, match="damaged"):
        Store(issued).cards.all()


@pytest.mark.parametrize("typed", ["../subjects/x", "a/b", "\0", ""])
def test_typed_words_lead_to_no_other_folder(issued, typed):
    cards = Store(issued).cards
    assert typed not in cards and Store(issued).subjects.keys()[0] not in cards
