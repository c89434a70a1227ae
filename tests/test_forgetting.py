from pathlib import Path
from unittest.mock import patch

import pytest

import pcdata
from pcdata.lab.erasure import finish as forgotten
from pcdata.lab.evaluation.evaluate import evaluate
from pcdata.lab.ingestion.batches import undo_batch
from pcdata.lab.ingestion.ingest import ingest
from pcdata.model.errors import PcdataError
from pcdata.model.events import Curation, Decision
from pcdata.removal import forget
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def traces(root, *texts):
    files = [path for path in root.rglob("*") if path.is_file()]
    return [p for p in files for text in texts if text.encode() in p.read_bytes() or text in p.name]


def test_files_with_no_card_go_without_a_trace(built, tmp_path):
    store = Store(built)
    (private,) = store.index.samples(source="nothing.jpg")
    own_copy = tmp_path / "own.jpg"
    own_copy.write_bytes(store.source_path(store.sources[private.source_sha256]).read_bytes())
    preview = store.cache / "previews/ab" / f"{private.source_sha256}-512.jpg"
    preview.parent.mkdir(parents=True)
    preview.write_bytes(b"pixels")
    place = {"sample_id": private.sample_id, "source": private.source_sha256, "frame": None}
    notes = {"before": Curation(), "after": Curation(note="my niece"), "outline": None}
    store.journal.append(Decision(step="1", who="lab", **place, **notes))
    assert [file.name for file in forget(built, no_card=True, jobs=IN_PROCESS).files] == [
        "nothing.jpg"
    ]
    assert not traces(built, "nothing.jpg", "my niece")
    assert not list(built.rglob(f"{private.source_sha256}*"))
    assert "codeless.jpg" in store.manifest_path.read_text()
    assert ingest(built, own_copy).forgotten == 1


def test_it_asks_first_and_takes_the_crops(built):
    samples = list(Store(built).index.samples(source="several.jpg"))

    def refuse(plan):
        assert plan.files[0].accepted == 3
        raise PcdataError("no")

    with pytest.raises(PcdataError, match=r"^no$"):
        forget(built, ["several.jpg"], ask=refuse)
    assert forget(built, [samples[0].sample_id], dry_run=True).files[0].name == "several.jpg"
    assert all((built / sample.face).exists() for sample in samples)
    forget(built, [samples[0].source_sha256[:12]])
    assert not any((built / sample.face).exists() for sample in samples)
    with pytest.raises(PcdataError, match="No file"):
        forget(built, ["several.jpg"])


def test_an_undone_batch_can_be_deleted(built):
    undo_batch(built, 1)
    assert len(forget(built, batch=1).files) == 25
    assert not Store(built).sources.keys() and not list(built.glob("samples/**/*.png"))


@pytest.mark.parametrize(
    ("killed_at", "next_command"),
    [
        ("half_forgotten", pcdata.list_batches),
        ("_erase_previews", lambda root: pcdata.build(root, jobs=IN_PROCESS)),
        ("update", pcdata.status),
        ("erase_from_holders", lambda root: pcdata.build(root, jobs=IN_PROCESS)),
    ],
)
def test_a_killed_forget_is_finished_by_the_next_command(built, killed_at, next_command):
    (private,) = Store(built).index.samples(source="nothing.jpg")
    killed = patch.object(forgotten, killed_at, side_effect=KeyboardInterrupt)
    with killed, pytest.raises(KeyboardInterrupt):
        forget(built, "nothing.jpg")
    next_command(built)
    assert not traces(built, "nothing.jpg")
    assert not list(built.rglob(f"{private.source_sha256}*"))


def test_evaluations_go_only_with_a_file_that_they_may_show(built):
    report = Path(evaluate(built, jobs=IN_PROCESS).report)
    assert forget(built, "nothing.jpg").evaluations == [] and report.exists()
    assert forget(built, "card-1-a.jpg").evaluations == [report.parent]
    assert not report.exists()


def test_a_file_that_was_never_looked_at_is_not_offered(issued, add_photos):
    add_photos(issued, {"odd.jpg": b"\xff\xd8\xff" + bytes(200)})
    plan = forget(issued, no_card=True, jobs=IN_PROCESS)
    assert (plan.files, plan.unread) == ([], ["odd.jpg"])
