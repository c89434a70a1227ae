import io
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from PIL.ExifTags import GPS, IFD, Base

import pcdata
from pcdata.imaging.decode import read_image
from pcdata.lab.curation.decisions import annotate, reject
from pcdata.lab.ingestion.ingest import ingest
from pcdata.lab.ingestion.sources import open_batch
from pcdata.lab.release.export import export
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

PEOPLE = ["Amarante", "Bellweather", "Cisneros", "Dragomir", "Eisenhardt", "Fairweather"]
PRIVATE = "Fairweather"  # gives no consent to publish


def tagged_jpeg(pixels):
    exif = PIL.Image.Exif()
    exif.update({Base.Model: "Pixel 7", Base.Artist: "Gwendolyn"})
    exif.get_ifd(IFD.Exif).update(
        {Base.BodySerialNumber: "SN99887766", Base.DateTimeOriginal: "2026:03:01 14:05:09"}
    )
    exif.get_ifd(IFD.GPSInfo).update(
        {GPS.GPSLatitude: (40.0, 12.0, 27.5), GPS.GPSAreaInformation: "Hollowbrook"}
    )
    PIL.Image.fromarray(pixels).save(
        content := io.BytesIO(), "JPEG", quality=95, exif=exif, comment="Gwendolyn"
    )
    return content.getvalue()


@pytest.fixture(scope="session")
def planted(tmp_path_factory, faces, artwork, photograph, edit_recipe):
    """A dataset with personal data wherever it can be put, and the words that must not get out.

    Cards 1 to 6 are PEOPLE's, and 1 has text. Cards 7 to 12 are swaps. Do not change it.
    """
    home = tmp_path_factory.mktemp("Ingeborg")
    root, pictures = home / "Jablonski", sorted(faces.iterdir())
    files = {}
    for name, face in zip(PEOPLE, pictures, strict=False):
        files[f"faces/{name}.jpg"] = tagged_jpeg(read_image(face))
        files[f"selfies/{name}/Kowalczyk.jpg"] = tagged_jpeg(read_image(face)[:, ::-1])
    table = ["subject,consent,publish,card text,tutor,hair"]
    for name in PEOPLE:
        text = "Amarante Lindqvist" if name == PEOPLE[0] else ""
        table.append(f"{name},yes,{'no' if name == PRIVATE else 'yes'},{text},Marlborough,<b>red|")
    _save(home, files | {"subjects.csv": "\n".join(table).encode()})
    pcdata.init(root, home / "faces", subjects=home / "subjects.csv")
    cards = {"printer": "Nightingale's", "stock": "Oberlander"}
    edit_recipe(root, attacks={"swap": 6}, split={"test_fraction": 0.5}, cards=cards)
    edit_recipe(root, subject_table={"columns": {"tutor": "attribute", "hair": "attribute"}})
    pcdata.cards(root)
    card = {number: artwork(root, number) for number in range(1, 13)}
    scenes = [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12], [2], [3]]
    photos = [photograph([card[n] for n in ns], seed)[0] for seed, ns in enumerate(scenes)]
    photos.append(np.ascontiguousarray(photograph([card[1]], 9)[0][:, ::-1]))
    _save(home, {f"photos/Pemberton-{n}.jpg": tagged_jpeg(p) for n, p in enumerate(photos)})
    labels = {"device": "Quintero's phone", "operator": "Rasmussen", "lighting": "Szymanski lamp"}
    ingest(root, home / "photos", rig=str(home / "rigs/Thackeray.yaml"), **labels)
    ingest(root, home / "selfies", selfies=True)
    with open_batch(Store(root), "simulated") as batch:
        pixels = photograph([card[4]], 20)[0]
        batch.add_bytes(tagged_jpeg(pixels), "Underhill.jpg", origin="simulated", truth={})
    pcdata.build(root, jobs=IN_PROCESS)
    (noted,), (rejected,) = (pcdata.open(root).samples(source=f"Pemberton-{n}.jpg") for n in (3, 4))
    annotate(root, noted.sample_id, tags=["Vanderbilt"], note="Wojciech", who="Xiomara")
    reject(root, rejected.sample_id, "Yarborough blinked", who="Xiomara")
    store = Store(root)
    words = "Gwendolyn SN99887766 Hollowbrook Ingeborg Jablonski Kowalczyk Lindqvist Marlborough"
    words += " Nightingale Oberlander Pemberton Quintero Rasmussen Szymanski Thackeray Underhill"
    words += " Vanderbilt Wojciech Xiomara Yarborough 2026-03-01 2026:03:01 Exif\0"
    secrets = [*PEOPLE, *words.split(), store.record.secret, store.key_path.read_text().split()[3]]
    pseudonym = {name: store.subject_id(name) for name in PEOPLE}
    return SimpleNamespace(
        root=root, secrets=secrets, pseudonym=pseudonym, private=pseudonym[PRIVATE]
    )


def _save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.fixture
def copy_of_planted(planted, tmp_path):
    return shutil.copytree(planted.root, tmp_path / "copy")


@pytest.fixture(scope="session")
def released(planted, tmp_path_factory):
    """released(format): the folder of a release of `planted` with its originals and selfies."""
    folder = tmp_path_factory.mktemp("releases")

    def release(format):
        if not (folder / format).exists():
            everything = {"with_originals": True, "with_selfies": True, "jobs": IN_PROCESS}
            export(planted.root, folder / format, format=format, **everything)
        return folder / format

    return release


@pytest.fixture(scope="session")
def rows_of():
    """rows_of(release): the lines of all its tables, with absolute paths."""

    def read(release):
        return [
            row | {key: table.parent / row[key] for key in row if key.endswith("file_name")}
            for table in sorted(Path(release).rglob("metadata.jsonl"))
            for row in map(json.loads, table.read_bytes().splitlines())
        ]

    return read
