import json
import pickle
import shutil

import numpy as np
import pytest

import pcdata
from pcdata.lab.opening import open_dataset
from pcdata.lab.release.formats.registry import FORMATS
from pcdata.store.subject_table import subject_facts
from pcdata.workers import IN_PROCESS

SAME = ("kind", "origin", "split", "card_id", "original_id", "corners", "landmarks", "measures")


def test_a_release_gives_the_samples_and_pictures_of_its_dataset(planted, released, rows_of):
    dataset, release = pcdata.open(planted.root), pcdata.open(released("imagefolder"))
    own = {sample.sample_id: sample for sample in dataset.samples()}
    samples = list(release.samples(status="accepted"))
    assert len(samples) == sum(row["role"] != "selfie" for row in rows_of(release.folder))
    for sample in samples:
        source = own[sample.sample_id]
        assert sample.model_dump(include=SAME) == source.model_dump(include=SAME)
        assert sample.subject == planted.pseudonym[source.subject]
        assert (release.folder / sample.face).is_file()
        assert np.array_equal(release.face(sample), dataset.face(source))
        assert np.array_equal(release.original(sample), dataset.original(source))
        assert release.card(sample).shape == dataset.card(source).shape
    assert len(list(release.samples(role="selfie"))) == 5


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_opens_and_pickles_and_stays_as_it_was(released, rows_of, format):
    before = sorted(released(format).rglob("*"))
    release = pickle.loads(pickle.dumps(pcdata.open(released(format))))
    wanted = {r["sample_id"] for r in rows_of(release.folder) if r["split"] == "train"}
    samples = list(release.samples(split="train", role=["capture", "selfie"]))
    assert {sample.sample_id for sample in samples} == wanted
    assert (release.card if format == "coco" else release.face)(samples[0]).ndim == 3
    assert sorted(released(format).rglob("*")) == before


def test_subjects_keep_their_splits_and_revealed_attributes(copy_of_planted, tmp_path):
    done = pcdata.export(copy_of_planted, tmp_path / "v1", reveal=["hair"], jobs=IN_PROCESS)
    with open_dataset(done.folder, "built", or_release=True) as store:
        assert store.is_release and not store.originals.keys()
        for sample in store.index.samples(kind="genuine"):
            subject = store.subjects[store.subject_id(sample.subject)]
            assert subject.split(store.recipe.split) == sample.split
            facts = subject_facts(store)[subject.subject_id]
            assert facts.attributes == sample.attributes == {"hair": "<b>red|"}
    assert not store.root.exists()
    release = pcdata.open(done.folder)
    for lacking in (release.pairs, lambda: release.original(next(release.samples()))):
        with pytest.raises(pcdata.PcdataError, match="--with-originals"):
            lacking()
    heard = []
    for against in ("originals", "selfies"):
        with pytest.raises(pcdata.PcdataError, match=f"--with-{against}"):
            pcdata.evaluate(done.folder, against=against, progress=lambda *said: heard.append(said))
    assert not heard  # it refuses before the work


def test_other_verbs_say_that_it_is_a_release(released, tmp_path):
    release = released("imagefolder")
    sample = next(pcdata.open(release).samples())
    for verb in (
        lambda: pcdata.build(release),
        lambda: pcdata.status(release),
        lambda: pcdata.reject(release, sample.sample_id, "blurred"),
        lambda: pcdata.export(release, tmp_path / "again"),
    ):
        with pytest.raises(pcdata.PcdataError, match="is a release"):
            verb()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"file_name": "../../../secret.png"}, "lies outside it"),
        ({"file_name": "/etc/secret.png"}, "lies outside it"),
        ({"subject": None}, "a row has no 'subject'"),
        ({"origin": "dreamt"}, "upgrade pcdata"),
    ],
)
def test_a_damaged_table_is_named(released, tmp_path, change, cause):
    release = shutil.copytree(released("authors"), tmp_path / "copy")
    row = json.loads((release / "metadata.jsonl").read_bytes().splitlines()[0])
    (release / "metadata.jsonl").write_text(json.dumps(row | change))
    with pytest.raises(pcdata.PcdataError, match=cause):
        pcdata.open(release)
