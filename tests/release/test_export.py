import csv
import json
import shutil

import pytest

import pcdata
from pcdata.lab.curation.decisions import reject
from pcdata.lab.release import folder
from pcdata.lab.release.export import export
from pcdata.lab.release.formats.registry import FORMATS
from pcdata.lab.release.rows import ReleaseRow
from pcdata.model.errors import PcdataError
from pcdata.store.files import sha256_of
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS


def test_a_release_holds_the_accepted_samples_with_their_checksums(built, tmp_path, rows_of):
    done = export(built, tmp_path / "v1")
    accepted = {s.sample_id: s for s in pcdata.open(built).samples(status="accepted")}
    rows, store = rows_of(done.folder), Store(built)
    assert {row["sample_id"] for row in rows} == set(accepted) and done.in_review == 2
    for row in rows:
        sample = accepted[row["sample_id"]]
        assert row["file_name"].read_bytes() == (built / sample.face).read_bytes()
        assert row["card_file_name"].read_bytes() == (built / sample.card).read_bytes()
        assert (row["subject"], row["split"]) == (store.subject_id(sample.subject), sample.split)
        assert row["file_name"].is_relative_to(done.folder / sample.split)
    listed = dict(
        line.split()[::-1] for line in (done.folder / "SHA256SUMS").read_text().splitlines()
    )
    files = {p.relative_to(done.folder).as_posix(): sha256_of(p) for p in done.folder.rglob("*.*")}
    assert listed == files
    (release,) = store.journal.ledger().releases
    assert (release.checksum, len(release.subject_ids)) == (
        sha256_of(done.folder / "SHA256SUMS"),
        10,
    )


def test_rows_have_only_the_documented_fields(released):
    for table in released("imagefolder").rglob("metadata.jsonl"):
        for line in table.read_bytes().splitlines():
            assert not ReleaseRow.model_validate_json(line).model_extra


def test_pairs_are_balanced_true_and_within_one_split(built, tmp_path, rows_of):
    release = export(built, tmp_path / "v1").folder
    samples = {row["sample_id"]: row for row in rows_of(release)}
    lines = (release / "originals.jsonl").read_bytes().splitlines()
    originals = {row["original_id"]: row for row in map(json.loads, lines)}
    assert {o["sha256"] for o in originals.values()} == {
        o.sha256 for o in Store(built).originals.all().values()
    }
    for split in ("train", "test"):
        pairs = list(csv.DictReader((release / f"pairs/real-{split}.csv").read_text().splitlines()))
        assert len(pairs) == 2 * sum(row["split"] == split for row in samples.values())
        for pair in pairs:
            sample, original = samples[pair["sample_id"]], originals[pair["original_id"]]
            assert sample["split"] == original["split"] == split
            assert (pair["label"] == "genuine") == (sample["subject"] == original["subject"])


def test_simulated_and_forged_samples_are_kept_apart(released, rows_of):
    release = released("imagefolder")
    places = {
        (row["origin"], row["kind"], row["role"], row["file_name"].relative_to(release).parts[0])
        for row in rows_of(release)
    }
    assert places == {
        ("real", "genuine", "capture", "train"),
        ("real", "genuine", "capture", "test"),
        ("real", "swap", "capture", "forged"),
        ("simulated", "genuine", "capture", "simulated"),
        ("real", "genuine", "selfie", "selfies"),
    }


@pytest.mark.parametrize("format", FORMATS)
def test_a_moved_dataset_gives_the_same_bytes(copy_of_planted, released, tmp_path, format):
    if format == "imagefolder":
        for disposable in ("cache", "samples"):
            shutil.rmtree(copy_of_planted / disposable)
    options = {"format": format, "with_originals": True, "with_selfies": True, "jobs": IN_PROCESS}
    again = export(copy_of_planted, tmp_path / "again", **options).folder
    assert (again / "SHA256SUMS").read_text() == (released(format) / "SHA256SUMS").read_text()


def test_the_datasheet_counts_what_was_left_out_and_repeats_the_terms(built, tmp_path, edit_recipe):
    (sample,) = pcdata.open(built).samples(source="card-1-a.jpg")
    reject(built, sample.sample_id, "creased")
    first = (export(built, tmp_path / "v1").folder / "README.md").read_text()
    for line in ("Still in review | 2", "Rejected manually | 1", "Rejected by the build | 2"):
        assert line in first
    assert "Licence | None was stated." in first
    edit_recipe(built, source={"name": "Set", "licence": "CC BY 4.0", "citation": "Lee (2017)"})
    second = export(built, tmp_path / "v2").folder
    for name in ("README.md", "croissant.json"):
        text = (second / name).read_text().replace("-", " ")
        assert all(words in text for words in ("CC BY 4.0", "Lee (2017)"))


def test_a_stale_build_is_brought_up_to_date(built, tmp_path, edit_recipe):
    (tmp_path / "subjects.csv").write_text("subject,consent\nsubject-d,yes\n")
    edit_recipe(built, subjects=str(tmp_path / "subjects.csv"))
    assert export(built, tmp_path / "v1").parts == {"real": 2}


def test_barred_faces_need_a_yes(built, tmp_path, edit_recipe):
    edit_recipe(built, source={"name": "AR", "redistribution": False})
    with pytest.raises(PcdataError, match="no redistribution of AR"):
        export(built, tmp_path / "v1")
    done = export(built, tmp_path / "v1", despite_terms=True)
    assert "Do not pass this release on" in (done.folder / "README.md").read_text()


def test_a_release_is_never_written_over_another_or_where_it_would_be_lost(built, tmp_path, faces):
    (tmp_path / "v1").mkdir()
    export(built, tmp_path / "v1")
    for out in (tmp_path / "v1", built / "recipe.yaml", built / "samples/v2", faces / "v2"):
        with pytest.raises(PcdataError, match=r"never written over|elsewhere"):
            export(built, out)


def test_a_failed_export_leaves_nothing(built, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(folder, "sha256_of", full_disk)
    with pytest.raises(OSError, match="No space"):
        export(built, tmp_path / "releases/v1")
    assert not list((tmp_path / "releases").iterdir())
    assert not Store(built).journal.ledger().releases


@pytest.mark.parametrize(
    ("format", "cause"), [("voc", "no format 'voc'"), ("docface", "card and a selfie")]
)
def test_what_cannot_be_written_is_refused(built, tmp_path, format, cause):
    with pytest.raises(PcdataError, match=cause):
        export(built, tmp_path / "v1", format=format)


def test_a_dataset_without_samples_is_refused(issued, tmp_path):
    with pytest.raises(PcdataError, match="no accepted samples"):
        export(issued, tmp_path / "v1")
