import itertools
import os
import shutil
from pathlib import Path

import pytest

import pcdata
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

FORMAT_1 = Path(__file__).parent.parent / "stored/format-1/dataset"


def files(root):
    paths = (path for path in (root / "store").rglob("[!.]*") if path.is_file())
    return {path.relative_to(root): path.read_bytes() for path in paths}


@pytest.fixture
def migrated(tmp_path):
    return Store(shutil.copytree(FORMAT_1, tmp_path / "migrated")).root


def test_a_migration_that_is_killed_at_any_step_ends_the_same(migrated, tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    def fatal(call):
        def counted(*args, **options):
            if next(calls) >= kill_at:
                raise Killed
            return call(*args, **options)

        return counted

    for kill_at in itertools.count():
        root, calls = shutil.copytree(FORMAT_1, tmp_path / f"killed-{kill_at}"), itertools.count()
        with monkeypatch.context() as patch:
            for name in ("replace", "unlink", "rmdir"):
                patch.setattr(os, name, fatal(getattr(os, name)))
            try:
                Store(root)
                break
            except Killed:
                pass
        assert Store(root).journal.ledger() == Store(migrated).journal.ledger()
        own = {path: content for path, content in files(root).items() if "heads" not in path.parts}
        assert own == {path: c for path, c in files(migrated).items() if "heads" not in path.parts}
        shutil.rmtree(root)
    assert kill_at > 20


def test_pictures_and_keys_do_not_change(migrated):
    before = {path: c for path, c in files(FORMAT_1).items() if path.suffix != ".json"}
    assert before.items() <= files(migrated).items()


def test_a_copy_that_is_still_in_format_1_joins(migrated):
    pcdata.build(migrated, jobs=IN_PROCESS)
    pcdata.withdraw(migrated, "drawn-01", jobs=IN_PROCESS)
    shutil.copytree(FORMAT_1 / "store", migrated / "store", dirs_exist_ok=True)
    assert pcdata.fsck(migrated, jobs=IN_PROCESS).problems == []
    (sample,) = pcdata.open(migrated).samples()
    assert (sample.subject, sample.reason, sample.batch) == ("drawn-02", "creased", 1)
    assert len(pcdata.history(migrated, sample.sample_id).steps) == 1


def test_a_store_with_a_lost_entry_is_left_as_it_is(tmp_path):
    root = shutil.copytree(FORMAT_1, tmp_path / "lab")
    (root / "store/journal/00000002.json").unlink()
    before = files(root)
    with pytest.raises(pcdata.PcdataError, match=r"00000002\.json"):
        Store(root)
    assert files(root) == before
