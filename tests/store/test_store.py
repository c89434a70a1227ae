import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcdata import PcdataError
from pcdata.model import events
from pcdata.store.files import atomic_path
from pcdata.store.store import Store

hashes = st.sampled_from([letter * 64 for letter in "abcdef"])


@given(st.lists(st.tuples(st.booleans(), hashes), max_size=12))
def test_every_reader_of_the_journal_sees_the_same_sources(steps):
    with tempfile.TemporaryDirectory() as folder:
        writers, expected = [Store.create(folder, ""), Store(folder)], set()
        for turn, (adds, source) in enumerate(steps):
            added = events.SourcesAdded(batch=1, sources=(source,))
            removed = events.SourcesRemoved(why="undone", sources=(source,))
            writers[turn % 2].journal.append(added if adds else removed)
            expected = expected | {source} if adds else expected - {source}
        for store in (*writers, Store(folder)):
            assert set(store.journal.ledger().sources) == expected


def test_a_missing_journal_entry_is_not_passed_over(tmp_path):
    store = Store.create(tmp_path, "")
    for letter in "abc":
        store.journal.append(events.SourcesAdded(batch=1, sources=(letter * 64,)))
    store.journal.entries()[1].unlink()
    with pytest.raises(PcdataError, match=r"00000002\.json is missing"):
        Store(tmp_path).journal.ledger()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("file", "old")]


def test_a_newer_format_is_refused(tmp_path):
    Store.create(tmp_path, "")
    Path(tmp_path, "store/dataset.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(PcdataError, match=r"format 2.*Upgrade"):
        Store(tmp_path)


def test_spellings_of_one_name_are_one_subject(tmp_path):
    subjects = Store.create(tmp_path, "").add_subjects(dict.fromkeys(["Zoé", "zoe\u0301", "Zoe"]))
    assert subjects["Zoé"] == subjects["zoe\u0301"] != subjects["Zoe"]


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(PcdataError, match="holds other files"):
        Store.create(tmp_path, "")
