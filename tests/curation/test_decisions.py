import getpass
import json
import shutil
import threading
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import yaml

import pcdata
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.curation.corners import correct_corners
from pcdata.lab.curation.decisions import accept, annotate, reject, review
from pcdata.lab.curation.history import history, undo, undo_own
from pcdata.lab.curation.labels import labels, relabel
from pcdata.lab.curation.overview import overview
from pcdata.lab.importing import import_portraits
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def row(dataset, source):
    rows = map(json.loads, (dataset / "manifest.jsonl").read_text().splitlines())
    return next(row for row in rows if row["source"] == f"{source}.jpg")


def key(dataset, source):
    return row(dataset, source)["sample_id"]


def says(dataset, source, *fields):
    return tuple(row(dataset, source)[field] for field in fields)


def printed_and_captured(pixels):
    soft = cv2.GaussianBlur(cv2.convertScaleAbs(pixels, alpha=0.8, beta=20), (0, 0), 1.5)
    light = np.linspace(0.85, 1, soft.shape[1])[:, None]
    grain = np.random.default_rng(0).normal(0, 4, soft.shape)
    return (soft * light + grain).clip(0, 255).astype(np.uint8)


@contextmanager
def held_by_a_build(dataset):
    holding, release = threading.Event(), threading.Event()

    def hold():
        with Store(dataset).exclusive():
            holding.set()
            release.wait()

    builder = threading.Thread(target=hold)
    builder.start()
    holding.wait()
    try:
        yield
    finally:
        release.set()
        builder.join()


def test_decisions_survive_a_move_a_threshold_and_the_loss_of_all_that_is_disposable(built):
    before = key(built, "codeless")
    assert {sample.source for sample in review(built).samples} == {"codeless.jpg", "swapped.jpg"}
    accept(built, key(built, "swapped"), who="curator")
    relabel(built, before, 4)
    reject(built, key(built, "card-1-a"), " creased  badly ")
    annotate(built, key(built, "card-2-a"), tags=["dim", "tilted"], note="shot at dusk")
    assert not review(built).samples

    moved = built.rename(built.with_name("moved"))
    for folder in ("cache", "samples"):
        shutil.rmtree(moved / folder)
    recipe = yaml.safe_load((moved / "recipe.yaml").read_text())
    recipe["thresholds"] = {"min_px_per_mm": 100}
    (moved / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    pcdata.build(moved, jobs=IN_PROCESS)

    assert says(moved, "swapped", "status", "decided", "decided_by") == (
        "accepted",
        True,
        "curator",
    )
    assert says(moved, "codeless", "sample_id", "status", "card_number") == (before, "accepted", 4)
    assert says(moved, "card-1-a", "reason", "decided_by") == ("creased badly", getpass.getuser())
    assert says(moved, "card-2-a", "tags", "note") == (["dim", "tilted"], "shot at dusk")
    assert says(moved, "card-2-a", "reason", "decided") == ("too-small", False)


def test_status_and_accept_need_no_build_after_the_cache_is_deleted(built):
    swapped, before = key(built, "swapped"), pcdata.status(built).counts
    shutil.rmtree(built / "cache")
    assert pcdata.status(built).counts == before and before.review == 2
    shutil.rmtree(built / "cache")
    assert accept(built, swapped).samples[0].status == "accepted"


def test_a_selection_with_an_unnamed_sample_is_refused_whole(built):
    with pytest.raises(PcdataError, match="Relabel it"):
        accept(built, [key(built, "swapped"), key(built, "codeless")])
    assert not Store(built).journal.ledger().history


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda lab: accept(lab, "0123"), "has no sample '0123'"),
        (lambda lab: accept(lab, []), "No sample was chosen"),
        (lambda lab: accept(lab, key(lab, "nothing")), "Correct its corners"),
        (lambda lab: reject(lab, key(lab, "swapped"), " "), "needs a reason"),
        (lambda lab: relabel(lab, key(lab, "swapped"), 99), "is called '99'"),
        (lambda lab: relabel(lab, key(lab, "nothing"), 1), "Correct its corners"),
        (lambda lab: undo(lab), "no decision to undo"),
        (lambda lab: history(lab, "0123"), "has no sample"),
    ],
)
def test_mistakes_name_their_fix(built, mistake, words):
    with pytest.raises(PcdataError, match=words):
        mistake(built)


def test_the_likeliest_card_is_offered_first(built):
    offered = labels(built, key(built, "codeless"))
    assert offered.likeliest[0].title == "004 subject-d"
    assert len(offered.likeliest + offered.others) == 10


def test_relabelling_does_not_accept_a_portrait_of_no_use(built):
    (result,) = relabel(built, key(built, "covered"), "Subject-F").samples
    assert (result.card_number, result.verdict) == (6, "rejected (portrait-covered)")


def test_relabelling_as_a_card_with_another_face_is_not_accepted_unasked(built):
    (result,) = relabel(built, key(built, "codeless"), 9).samples
    assert (result.card_number, result.verdict) == (9, "review (portrait-differs)")
    assert accept(built, result.sample_id).samples[0].status == "accepted"


def test_undo_takes_back_whole_steps_in_order(built):
    manifest = (built / "manifest.jsonl").read_bytes()
    both, codeless = [key(built, "card-1-a"), key(built, "card-2-a")], key(built, "codeless")
    reject(built, both, "creased")
    relabel(built, codeless, 4)
    annotate(built, both[0], tags="torn")
    undo(built, codeless)
    assert says(built, "codeless", "status", "card_id") == ("review", None)
    undo(built)
    assert says(built, "card-1-a", "tags", "status") == ([], "rejected")
    assert undo(built).changed == 2
    assert (built / "manifest.jsonl").read_bytes() == manifest
    made, undone = history(built, codeless).steps
    assert (made.before.card_id, made.after.status, undone.undoes) == (None, "accepted", made.step)


def test_saying_the_same_again_writes_nothing(built):
    assert [accept(built, key(built, "swapped")).changed for _ in range(2)] == [1, 0]
    assert [relabel(built, key(built, "codeless"), 4).changed for _ in range(2)] == [1, 0]


def test_rough_corners_are_refined_and_exact_ones_kept(built):
    sample, truth = says(built, "card-3-a", "sample_id", "corners")
    rough = np.add(truth, [[6, -4], [-5, 5], [4, 6], [-6, -3]]).round().tolist()
    face = (built / row(built, "card-3-a")["face"]).read_bytes()
    correct_corners(built, sample, rough, exact=True)
    assert says(built, "card-3-a", "sample_id", "corners", "decided") == (sample, rough, True)
    assert (built / row(built, "card-3-a")["face"]).read_bytes() != face
    correct_corners(built, sample, rough)
    assert np.abs(np.subtract(row(built, "card-3-a")["corners"], truth)).max() < 1


@pytest.mark.parametrize(
    "corners",
    [
        [[0, 0], [900, 0], [900, 600]],
        [[0, 0], [900, 600], [900, 0], [0, 600]],
        [[0, 0], [9000, 0], [9000, 600], [0, 600]],
        [[0, 0], [float("nan"), 0], [900, 600], [0, 600]],
        [[5, 5]] * 4,
    ],
)
def test_corners_that_outline_no_card_are_refused(built, corners):
    with pytest.raises(PcdataError, match="corner"):
        correct_corners(built, key(built, "card-3-a"), corners)


@pytest.mark.parametrize(("turns", "way"), [(1, 1), (2, 1), (3, -1)])
def test_corners_may_start_anywhere_and_run_either_way(built, turns, way):
    sample, truth = says(built, "codeless", "sample_id", "corners")
    correct_corners(built, sample, np.roll(truth, turns, axis=0)[::way] + 4)
    assert np.abs(np.subtract(row(built, "codeless")["corners"], truth)).max() < 5


def test_an_acceptance_does_not_outlive_the_crop_that_it_judged(built):
    sample, truth = says(built, "codeless", "sample_id", "corners")
    relabel(built, sample, 4)
    correct_corners(built, sample, np.roll(truth, 2, axis=0), exact=True)
    assert row(built, "codeless")["status"] != "accepted"
    undo(built)
    assert says(built, "codeless", "status", "corners") == ("accepted", truth)
    with held_by_a_build(built):
        correct_corners(built, sample, np.roll(truth, 2, axis=0), exact=True)
        with pytest.raises(PcdataError, match=r"codeless\.jpg is not applied yet"):
            accept(built, sample)


def test_undoing_my_step_spares_a_colleagues_note_and_verdict(built):
    sample = key(built, "swapped")
    accept(built, sample, who="me")
    annotate(built, sample, note="odd", who="colleague")
    undo_own(built, who="me")
    assert says(built, "swapped", "status", "note") == ("review", "odd")
    step = accept(built, sample, who="me").step
    reject(built, sample, "forged", who="colleague")
    with pytest.raises(PcdataError, match="colleague has decided"):
        undo_own(built, step, who="me")


def test_corners_give_a_sample_where_no_card_was_found(built):
    sample = key(built, "nothing")
    correct_corners(built, sample, [[400, 300], [1400, 300], [1400, 930], [400, 930]])
    assert says(built, "nothing", "sample_id", "reason") == (sample, "codes-unreadable")
    undo(built)
    assert says(built, "nothing", "reason", "corners") == ("no-card", None)


def test_a_decision_waits_in_the_journal_while_a_build_runs(built):
    with held_by_a_build(built):
        assert not relabel(built, key(built, "swapped"), 7).applied
        with pytest.raises(PcdataError, match="not applied yet"):
            accept(built, key(built, "swapped"))
    assert row(built, "swapped")["card_number"] == 5
    pcdata.review(built)
    assert row(built, "swapped")["card_number"] == 7


def test_a_relabel_during_a_build_ends_as_it_would_without_one(built):
    with held_by_a_build(built):
        relabel(built, key(built, "codeless"), 4)
        relabel(built, key(built, "swapped"), 3)
    assert [sample.source for sample in review(built).samples] == ["swapped.jpg"]
    assert says(built, "codeless", "status", "card_number") == ("accepted", 4)


def test_an_imported_portrait_is_relabelled_by_its_original(tmp_path, faces):
    files = {"originalfaces/a/a": "a", "originalfaces/b/b": "b", "inputfaces/a/stray": "b"}
    for name, person in files.items():
        (tmp_path / f"files/train{name}").parent.mkdir(parents=True)
        pixels = read_image(faces / f"subject-{person}.jpg")
        if name.startswith("input"):
            pixels = printed_and_captured(pixels)
        (tmp_path / f"files/train{name}.jpg").write_bytes(jpeg_bytes(pixels))
    lab = tmp_path / "lab"
    import_portraits(lab, tmp_path / "files", jobs=IN_PROCESS)
    assert row(lab, "stray")["reason"] == "misfiled"
    original_id = labels(lab, key(lab, "stray")).likeliest[0].label_id
    relabel(lab, key(lab, "stray"), original_id)
    assert says(lab, "stray", "status", "subject", "original_id") == ("accepted", "b", original_id)


def test_the_overview_counts_progress_and_coverage(built):
    accept(built, key(built, "swapped"))
    now = overview(Store(built))
    assert (now.counts, now.decided, now.wanted) == (pcdata.status(built).counts, 1, [10] * 10)
    assert now.by_device == {"phone": [3, 3, 3, 2, 3, 2, 2, 2, 2, 2]}


def test_a_number_that_is_also_another_subjects_name_is_not_guessed(built):
    store = Store(built)
    (subject,) = (s for s in store.subjects.all().values() if s.name == "subject-j")
    store.subjects.put(subject.subject_id, subject.model_copy(update={"name": "004"}))
    (sample,) = store.index.samples(source="codeless.jpg")
    with pytest.raises(pcdata.PcdataError, match="fits several labels"):
        pcdata.relabel(built, sample.sample_id, "004")
    assert pcdata.relabel(built, sample.sample_id, 4).samples[0].subject == "subject-d"


def test_a_manifest_that_was_patched_equals_one_that_is_written_whole(built, tmp_path):
    store, rng = Store(built), np.random.default_rng(0)
    photo = store.source_path(store.sources[row(built, "card-1-a")["source_sha256"]])
    (tmp_path / "saved again.jpg").write_bytes(jpeg_bytes(read_image(photo), 90))
    pcdata.ingest(built, [tmp_path / "saved again.jpg"])
    pcdata.build(built, jobs=IN_PROCESS)
    samples = [row.sample_id for row in store.index.rows()]
    twins = [row.near_duplicate_of for row in store.index.rows() if row.near_duplicate_of]
    assert twins
    for chosen in (twins, samples[:1], samples[-1:], rng.choice(samples, 9).tolist(), samples):
        reject(built, chosen, f"créased {len(chosen)}")
        patched = store.manifest_path.read_bytes()
        store.manifest_path.write_text("edited by hand")
        annotate(built, chosen[0], note="")
        assert store.manifest_path.read_bytes() == patched
