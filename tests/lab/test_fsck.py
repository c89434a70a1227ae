import shutil

import pytest

import pcdata
from pcdata.workers import IN_PROCESS


@pytest.mark.parametrize(
    "pattern",
    [
        "sources/*/*.jpg",
        "originals/*.jpg",
        "cards/*.png",
        "cards/*.json",
        "keys/*.pem",
        "subjects/*",
    ],
)
@pytest.mark.parametrize(
    "damage", [lambda p: p.write_bytes(p.read_bytes()[:-40]), lambda p: p.unlink()]
)
def test_a_damaged_precious_file_is_named(built, pattern, damage):
    path = min((built / "store").glob(pattern))
    damage(path)
    (problem,) = pcdata.fsck(built, jobs=IN_PROCESS).problems
    assert path.name.partition(".")[0] in problem


@pytest.mark.parametrize(
    "pattern, old, new",
    [
        ("cards/*.json", b'"genuine"', b'"morph"'),
        ("subjects/*", b'"position":', b'"position":1'),
        ("sources/*/*.json", b'"real"', b'"simulated"'),
        ("journal/*", b'"phone"', b'"other"'),
    ],
)
def test_a_changed_record_is_named(built, pattern, old, new):
    path = min((built / "store").glob(pattern))
    path.write_bytes(path.read_bytes().replace(old, new))
    (problem,) = pcdata.fsck(built, jobs=IN_PROCESS).problems
    assert path.name in problem


def test_the_loss_of_the_last_journal_entry_is_named(built):
    pcdata.reject(built, next(pcdata.open(built).samples()).sample_id, "creased")
    (last := max(built.glob("store/journal/*"))).unlink()
    (problem,) = pcdata.fsck(built, jobs=IN_PROCESS).problems
    assert last.name in problem


def test_a_lost_photo_of_an_undone_batch_is_named(built):
    pcdata.undo_batch(built, 1)
    (photo := min(built.glob("store/sources/*/*.jpg"))).unlink()
    (problem,) = pcdata.fsck(built, jobs=IN_PROCESS).problems
    assert photo.name in problem


def test_a_broken_crop_is_made_again(built):
    crop = min(built.glob("samples/faces/*/*.png"))
    whole = crop.read_bytes()
    crop.write_bytes(whole[:5000] + bytes(100) + whole[5100:])
    assert pcdata.fsck(built, jobs=IN_PROCESS).reprocessed == 1
    assert crop.read_bytes() == whole


def test_only_the_broken_files_of_cards_are_made_again(built):
    pcdata.status(built)
    whole = {
        p: p.read_bytes() for f in ("references", "thumbnails") for p in built.glob(f"cache/{f}/*")
    }
    for cut in (min(whole), max(whole)):
        cut.write_bytes(whole[cut][:-9])
    (stale := min(whole).with_name("a-card.1.npz")).write_bytes(b"of an earlier version")
    heard = set()
    pcdata.fsck(built, jobs=IN_PROCESS, progress=lambda task, _, total: heard.add((task, total)))
    assert ("Preparing cards", 2) in heard and not stale.exists()
    assert {path: path.read_bytes() for path in whole} == whole


@pytest.mark.parametrize("verb", [pcdata.status, pcdata.build])
def test_a_lost_cache_of_cards_is_made_again_once_and_with_progress(built, verb):
    shutil.rmtree(built / "cache")
    heard = []
    verb(built, progress=lambda *said: heard.append(said))
    assert heard.count(("Preparing cards", 10, 10)) == 1


def test_a_broken_index_names_its_fix_and_is_rebuilt(built):
    manifest = (built / "manifest.jsonl").read_bytes()
    (built / "cache/index.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(pcdata.PcdataError, match="pcdata fsck"):
        pcdata.status(built)
    assert pcdata.fsck(built, jobs=IN_PROCESS).problems == []
    assert (built / "manifest.jsonl").read_bytes() == manifest
