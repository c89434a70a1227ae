"""Each format loads in the tool that it is for."""

import os
from collections import Counter

import numpy as np
import pytest

import pcdata
from pcdata.biometrics.landmarks import FIVE_POINTS, five_points, portrait_landmarks
from pcdata.fiftyone_app.connection import fiftyone_database
from pcdata.fiftyone_app.database import find_mongod
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.importing import import_portraits
from pcdata.lab.release.export import export
from pcdata.workers import IN_PROCESS


@pytest.fixture
def load_dataset(monkeypatch, tmp_path):
    for variable in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(variable, "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    import datasets

    assert datasets.config.HF_HUB_OFFLINE
    return lambda *args, **kw: datasets.load_dataset(*args, cache_dir=str(tmp_path / "hub"), **kw)


def test_hugging_face_loads_each_part_by_itself(released, rows_of, load_dataset):
    release = released("imagefolder")
    rows = rows_of(release)
    real = [
        r for r in rows if (r["origin"], r["kind"], r["role"]) == ("real", "genuine", "capture")
    ]
    for loaded in (load_dataset(str(release)), load_dataset("imagefolder", data_dir=str(release))):
        assert loaded.num_rows == Counter(row["split"] for row in real)
        first = loaded["train"][0]
        (row,) = (row for row in real if row["sample_id"] == first["sample_id"])
        assert np.array_equal(first["image"], read_image(row["file_name"]))
        assert first["card"].width > first["image"].width and len(first["landmarks"]) == 68
    forged = load_dataset(str(release), "forged")
    assert {kind for split in forged.values() for kind in split["kind"]} == {"swap"}
    assert sum(load_dataset(str(release), "selfies").num_rows.values()) == 5


def test_a_label_that_one_split_lacks_still_loads(
    built, artwork, photograph, add_photos, tmp_path, load_dataset
):
    add_photos(built, {"a.jpg": jpeg_bytes(photograph([artwork(built, 1)], 50)[0])}, lighting="dim")
    loaded = load_dataset(str(export(built, tmp_path / "v1", reveal="lighting").folder))
    assert {light for split in loaded.values() for light in split["lighting"]} == {"", "dim"}


def test_mlcroissant_joins_the_pictures_to_their_rows(released, rows_of):
    import mlcroissant

    release = released("imagefolder")
    rows = {row["sample_id"]: row for row in rows_of(release)}
    dataset = mlcroissant.Dataset(release / "croissant.json")
    assert not dataset.metadata.issues.errors
    seen = []
    for records in dataset.metadata.record_sets:
        for record in dataset.records(records.uuid):
            fields = {key.partition("/")[2]: value for key, value in record.items()}
            seen.append(row := rows[fields["sample_id"].decode()])
            assert fields["subject"].decode() == row["subject"]
            assert np.array_equal(fields["image"], read_image(row["file_name"]))
            assert np.allclose(fields["landmarks"], row["landmarks"])
    assert len(seen) == len(rows)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_finds_the_card_under_its_mask(released, rows_of):
    from pycocotools.coco import COCO

    release, count = released("coco"), 0
    for path in (release / "annotations").iterdir():
        coco = COCO(path)
        for image in coco.imgs.values():
            (annotation,) = coco.imgToAnns[image["id"]]
            frame = read_image(release / "images" / path.stem / image["file_name"])
            mask, shown = coco.annToMask(annotation) > 0, abs(frame[..., 1] - 128.0) > 8
            assert annotation["area"] == pytest.approx(mask.sum(), rel=0.01)
            assert (shown & mask).sum() > 0.99 * shown.sum() > 0.3 * mask.sum()
            count += 1
    assert count == len(rows_of(release))


def test_fiftyone_loads_a_group_for_each_sample(released, rows_of, tmp_path, monkeypatch):
    if not find_mongod() and not os.environ.get("CI"):
        pytest.skip("there is no mongod")
    monkeypatch.delenv("FIFTYONE_DATABASE_URI", raising=False)
    release = released("fiftyone")
    rows = {row["sample_id"]: row for row in rows_of(release)}
    with fiftyone_database(tmp_path / "database") as fo:
        dataset = fo.Dataset.from_dir(str(release), fo.types.FiftyOneDataset, progress=False)
        assert len(dataset) == len(rows) and len(dataset.match_tags("simulated")) == 1
        for group in dataset.match_tags("real").iter_groups():
            row = rows[group["face"].sample_id]
            assert group["face"].filepath == str(row["file_name"])
            assert group["card"].filepath == str(row["card_file_name"])
            assert read_image(release / group["original"].filepath).size
            assert group["card"].subject == row["subject"]
        dataset.compute_metadata(progress=False, num_workers=1)
        assert dataset.first().metadata.width > 0


def test_the_authors_layout_comes_back_through_import(built, tmp_path, rows_of):
    release = export(built, tmp_path / "v1", format="authors", with_originals=True).folder
    imported = import_portraits(tmp_path / "again", release, jobs=IN_PROCESS)
    rows, again = rows_of(release), pcdata.open(tmp_path / "again")
    assert (imported.accepted, imported.subjects, imported.left_out) == (len(rows), 10, {})
    expected = {(row["file_name"].name, row["subject"], row["split"]) for row in rows}
    assert {(s.source, s.subject, s.split) for s in again.samples()} == expected
    assert export(tmp_path / "again", tmp_path / "v2").parts == {"imported": len(rows)}


def test_docface_gets_an_aligned_id_photo_and_selfie_of_every_subject(released):
    release = released("docface")
    subjects = [*release.glob("train/*"), *release.glob("test/*")]
    assert len(subjects) == 5
    for subject in [*subjects, *release.glob("simulated/*/*")]:
        assert {"A001.jpg", "B001.jpg"} <= {path.name for path in subject.iterdir()}
        for path in subject.iterdir():
            face = read_image(path)
            assert face.shape == (112, 96, 3) and path.name[0] in "AB"
            padded = np.pad(face, ((32, 32), (32, 32), (0, 0)), "edge")
            assert abs(five_points(portrait_landmarks(padded)) - 32 - FIVE_POINTS).max() < 7
