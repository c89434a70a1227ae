"""Two copies of a dataset part, and one's store is then copied over the other's."""

import json
import os
import random
import shlex
import shutil
from contextlib import suppress

import pytest

import pcdata
from pcdata.imaging.encode import jpeg_bytes
from pcdata.model import events
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

NAMES = [f"subject-{letter}" for letter in "abcd"]


@pytest.fixture(scope="module")
def parted_at(tmp_path_factory, faces, artwork, photograph):
    """A small built dataset, and a folder of photos: `first-*` are in it, `later-*` are not."""
    folder = tmp_path_factory.mktemp("parted")
    for name in ("faces", "photos"):
        (folder / name).mkdir()
    for name in NAMES:
        shutil.copy(faces / f"{name}.jpg", folder / "faces")
    pcdata.build(folder / "lab", originals=folder / "faces", jobs=IN_PROCESS)
    scenes = {"first-1": [1], "first-2": [2], "first-123": [1, 2, 3], "first-4": [4]}
    scenes |= {"later-1": [1], "later-23": [2, 3], "later-4": [4]}
    for seed, (name, numbers) in enumerate(scenes.items()):
        photo, _ = photograph([artwork(folder / "lab", n) for n in numbers], seed, (1600, 1200))
        (folder / f"photos/{name}.jpg").write_bytes(jpeg_bytes(photo))
    pcdata.ingest(folder / "lab", sorted(folder.glob("photos/first-*")))
    build(folder / "lab")
    return folder


@pytest.fixture
def copies(parted_at, tmp_path):
    return [shutil.copytree(parted_at / "lab", tmp_path / name) for name in ("desk", "laptop")]


def build(root):
    return pcdata.build(root, jobs=IN_PROCESS)


def join(source, target):
    shutil.copytree(source / "store", target / "store", dirs_exist_ok=True)
    return build(target)


def sample(root, source):
    return next(pcdata.open(root).samples(source=source))


def take_a_step(root, photos, rng):
    chosen = rng.choice([each.sample_id for each in pcdata.open(root).samples()] or ["none"])
    batch, (one, other) = (
        rng.choice(list(Store(root).journal.ledger().batches)),
        rng.sample(NAMES, 2),
    )

    def ingest():
        renamed = root.parent / f"photo-{rng.randrange(1000)}.jpg"
        shutil.copy(rng.choice(sorted(photos.glob("*"))), renamed)
        pcdata.ingest(root, renamed, device=rng.choice(["pixel", "iphone"]))

    def merge():
        store = Store(root)
        ids = store.subject_id(one), store.subject_id(other)
        if all(key in store.subjects for key in ids):
            store.journal.append(events.SubjectsMerged(subject_id=ids[0], into=ids[1]))

    steps = [
        ingest,
        ingest,
        merge,
        lambda: pcdata.reject(root, chosen, rng.choice(["creased", "stained"])),
        lambda: pcdata.accept(root, chosen),
        lambda: pcdata.relabel(root, chosen, rng.randint(1, 4)),
        lambda: pcdata.annotate(root, chosen, tags=[root.name], note=f"{rng.random()}"),
        lambda: pcdata.undo(root),
        lambda: pcdata.amend_batch(root, batch, lighting=root.name),
        lambda: pcdata.undo_batch(root, batch),
        lambda: pcdata.restore_batch(root, batch),
        lambda: pcdata.forget(root, [chosen], jobs=IN_PROCESS),
        lambda: pcdata.withdraw(root, one, jobs=IN_PROCESS),
    ]
    with suppress(pcdata.PcdataError):  # a step that does not apply is refused
        rng.choice(steps)()
    build(root)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PCDATA_JOIN_SEEDS", 5))))
def test_random_steps_join_either_way_round_to_the_same_manifest(copies, parted_at, seed):
    rng, withdrawn = random.Random(seed), set()
    for root in copies:
        for _ in range(5):
            take_a_step(root, parted_at / "photos", rng)
        withdrawn |= Store(root).journal.ledger().withdrawn_subjects
    desk, laptop = copies
    other_way = shutil.copytree(laptop, laptop.with_name("other way"))
    join(desk, other_way)
    join(laptop, desk)
    assert (desk / "manifest.jsonl").read_text() == (other_way / "manifest.jsonl").read_text()
    for root in (desk, other_way):
        store = Store(root)
        assert (
            not {store.subject_id(s.subject or "") for s in pcdata.open(root).samples()} & withdrawn
        )
        assert not withdrawn & {card.subject_id for card in store.cards.all().values()}
        assert pcdata.fsck(root, jobs=IN_PROCESS).problems == []


@pytest.mark.parametrize("way", [1, -1])
def test_a_withdrawal_stands(copies, way):
    desk, laptop = copies
    pcdata.withdraw(desk, "subject-a", jobs=IN_PROCESS)
    pcdata.annotate(laptop, sample(laptop, "first-1.jpg").sample_id, note="subject-a smiles")
    pcdata.cards(laptop, reprint=[1], jobs=IN_PROCESS)
    join(*copies[::way])
    target = copies[::way][1]
    assert {each.subject for each in pcdata.open(target).samples()} == set(NAMES[1:])
    assert not [p for p in target.rglob("*") if p.is_file() and b"subject-a" in p.read_bytes()]
    assert len(Store(target).journal.ledger().withdrawn_cards) == 2


def test_decisions_on_one_sample_are_all_kept(copies):
    desk, laptop = copies
    chosen = sample(desk, "first-2.jpg").sample_id
    pcdata.reject(desk, chosen, "creased", who="desk")
    pcdata.annotate(laptop, chosen, tags=["odd"], note="look", who="laptop")
    join(laptop, desk)
    joined = sample(desk, "first-2.jpg")
    assert (joined.reason, joined.tags, joined.note) == ("creased", ("odd",), "look")
    assert [step.who for step in pcdata.history(desk, chosen).steps] == ["desk", "laptop"]


def test_an_acceptance_does_not_pass_to_a_label_from_the_other_copy(copies):
    desk, laptop = copies
    chosen = sample(desk, "first-2.jpg").sample_id
    pcdata.accept(desk, chosen)
    pcdata.relabel(laptop, chosen, 4)
    join(laptop, desk)
    assert sample(desk, "first-2.jpg").status != "accepted"


def test_batches_with_one_number_stay_apart(copies, parted_at):
    for root, photo in zip(copies, ("later-1.jpg", "later-4.jpg"), strict=True):
        assert pcdata.ingest(root, parted_at / "photos" / photo, device=root.name).batch == 2
    pcdata.amend_batch(copies[1], 2, lighting="dim")
    join(copies[1], copies[0])
    rows = [sample(copies[0], name) for name in ("later-1.jpg", "later-4.jpg")]
    assert [(r.batch, r.device, r.lighting) for r in rows] == [
        (2, "desk", None),
        (3, "laptop", "dim"),
    ]


def test_two_cards_with_one_number_are_named_with_a_fix_that_works(copies):
    desk, laptop = copies
    for root in copies:
        pcdata.cards(root, reprint=[1], printer=root.name, jobs=IN_PROCESS)
    (conflict,) = join(laptop, desk).conflicts
    assert pcdata.fsck(desk, jobs=IN_PROCESS).problems == [conflict]
    printed = json.loads((desk / "print/cards.json").read_text())["cards"]
    assert len({(card["page"], card["printer"]) for card in printed if card["number"] == 5}) == 2
    *_, card_id, _, printer = shlex.split(conflict.split("`")[1])
    pcdata.cards(desk, reprint=[card_id], printer=printer, jobs=IN_PROCESS)
    assert build(desk).conflicts == []


def test_another_dataset_is_not_joined(copies, built):
    with pytest.raises(pcdata.PcdataError, match="two datasets"):
        join(built, copies[0])
