import json
import shutil

import pytest

import pcdata
from pcdata.lab.release import pictures


def test_the_version_counts_up_by_what_changed(built, tmp_path, edit_recipe):
    def export(**options):
        done = pcdata.export(built, tmp_path / f"v{len(list(tmp_path.iterdir()))}", **options)
        return done.version, (done.folder / "README.md").read_text()

    first, second = pcdata.open(built).samples(source=["card-1-a.jpg", "card-2-a.jpg"])
    pcdata.reject(built, first.sample_id, "creased")
    version, datasheet = export()
    assert version == "1.0.0" and "It is the first." in datasheet
    assert export(format="authors")[0] == "1.0.0"
    pcdata.accept(built, first.sample_id)
    version, datasheet = export()
    assert version == "1.1.0" and "Samples added | 1" in datasheet
    assert export() == (version, datasheet)
    pcdata.reject(built, second.sample_id, "creased")
    version, datasheet = export()
    assert version == "2.0.0" and "Since version 1.1.0" in datasheet
    assert "Samples removed | 1" in datasheet and "Subjects removed | 0" in datasheet
    edit_recipe(built, release={"version": "2.0.0"})
    pcdata.accept(built, second.sample_id)
    with pytest.raises(pcdata.PcdataError, match="released with other samples"):
        export()
    shutil.rmtree(built / "store/releases")  # as after a release that had no version
    edit_recipe(built, release={})
    version, datasheet = export()
    assert version == "2.0.0" and "Subjects added | 0" in datasheet


@pytest.mark.parametrize(
    ("licence", "given"),
    [
        ("CC BY 4.0", "https://spdx.org/licenses/CC-BY-4.0.html"),
        ("https://lab.example/terms", "https://lab.example/terms"),
        ("Research only", {"@type": "sc:CreativeWork", "name": "Research only"}),
    ],
)
def test_croissant_has_what_its_specification_requires(
    built, tmp_path, edit_recipe, licence, given
):
    import mlcroissant

    release = {"creator": "A Lab", "url": "https://lab.example/v1", "date_published": "2027-01-05"}
    edit_recipe(built, release=release, source={"licence": licence, "citation": "Lee (2017)"})
    path = pcdata.export(built, tmp_path / "v1").folder / "croissant.json"
    document, metadata = json.loads(path.read_bytes()), mlcroissant.Dataset(path).metadata
    assert not metadata.issues.errors and not metadata.issues.warnings
    assert (document["license"], metadata.url) == (given, release["url"])
    assert (metadata.creators[0].name, metadata.date_published.day) == ("A Lab", 5)


def test_a_second_export_compares_only_the_cards_that_changed(built, tmp_path, monkeypatch):
    first = pcdata.export(built, tmp_path / "v1")
    compared, covering = [], pictures.covering
    monkeypatch.setattr(pictures, "covering", lambda *card: compared.append(1) or covering(*card))
    assert pcdata.export(built, tmp_path / "v2").checksum == first.checksum and not compared
    (sample,) = pcdata.open(built).samples(source="card-1-a.jpg")
    pcdata.correct_corners(built, sample.sample_id, [(x + 2, y) for x, y in sample.corners])
    pcdata.export(built, tmp_path / "v3")
    assert len(compared) == 1
