import os
import shutil
from pathlib import Path

import cloudpickle
import cv2
import numpy as np
import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from hypothesis import settings

import pcdata
from pcdata import workers
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.imaging.geometry import homography_between, outline_of
from pcdata.lab.ingestion.sources import open_batch
from pcdata.model.events import BatchSettings
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.store import Store
from pcdata.workers import IN_PROCESS

NAMES = [f"subject-{letter}" for letter in "abcdefghij"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def every_task_can_reach_a_worker():
    """Small jobs stay in this process, where a task that cannot be pickled would go unnoticed."""

    def run(function, item):
        cloudpickle.dumps((function, item))
        cloudpickle.dumps(result := function(item))
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "_run_here", run)
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The public test data, which is not part of the project."""
    folder = os.environ.get("PCDATA_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PCDATA_TEST_DATA does not name the test data")
    return Path(folder)


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    """A folder of drawn faces, one loose file for each of NAMES. Do not change it."""
    folder = tmp_path_factory.mktemp("faces")
    for seed, name in enumerate(NAMES):
        (folder / f"{name}.jpg").write_bytes(jpeg_bytes(draw_portrait(seed)))
    return folder


@pytest.fixture(scope="session")
def issued_once(tmp_path_factory, faces):
    root = tmp_path_factory.mktemp("issued") / "lab"
    pcdata.init(root, faces)
    # A fixed secret and key give every run the same cards.
    store, key = Store(root), Ed25519PrivateKey.from_private_bytes(bytes(32))
    record = store.record.model_copy(update={"dataset_id": "0123456789abcdef", "secret": "5e" * 16})
    (root / "store/dataset.json").write_text(record.model_dump_json())
    store.key_path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    pcdata.cards(root)
    return root


@pytest.fixture
def issued(issued_once, tmp_path):
    """The folder of a dataset with cards 1 to 10, for NAMES in order, and no photos."""
    yield shutil.copytree(issued_once, tmp_path / "lab")
    shutil.rmtree(tmp_path / "lab", ignore_errors=True)  # hundreds of copies would fill a disk


@pytest.fixture(scope="session")
def artwork():
    """artwork(dataset, number): a card's pixels."""

    def of(root, number):
        store = Store(root)
        (card,) = (card for card in store.cards.all().values() if card.number == number)
        return read_image(store.artwork_path(card.card_id))

    return of


@pytest.fixture(scope="session")
def photograph():
    """photograph([artwork, ...], seed): pixels of up to four cards on a desk, and their corners."""

    def shoot(cards, seed=0, size=(1920, 1440), turn_deg=None):
        rng = np.random.default_rng(seed)
        desk = rng.integers(70, 130, (9, 12, 3), np.uint8)
        photo, truths = cv2.resize(desk, size, interpolation=cv2.INTER_CUBIC), []
        spots = (
            [(0.26, 0.27), (0.74, 0.73), (0.74, 0.27), (0.26, 0.73)] if cards[1:] else [(0.5, 0.5)]
        )
        for card, spot in zip(cards, spots, strict=False):
            width = size[0] * (0.38 if cards[1:] else rng.uniform(0.45, 0.55))
            angle = np.radians(rng.uniform(-10, 10) if turn_deg is None else turn_deg)
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            outline = outline_of(card)
            corners = (outline - outline.mean(axis=0)) * width / card.shape[1] @ turn
            corners += np.multiply(spot, size) + rng.uniform(-0.02, 0.02, (4, 2)) * width
            matrix = homography_between(outline, corners)
            soft = cv2.GaussianBlur(cv2.convertScaleAbs(card, alpha=0.8, beta=20), (0, 0), 1.2)
            cv2.warpPerspective(soft, matrix, size, photo, borderMode=cv2.BORDER_TRANSPARENT)
            truths.append(corners)
        return cv2.add(photo, rng.integers(0, 6, photo.shape, np.uint8)), truths

    return shoot


@pytest.fixture(scope="session")
def built_once(tmp_path_factory, issued_once, artwork, photograph):
    folder = tmp_path_factory.mktemp("built")
    root = shutil.copytree(issued_once, folder / "lab")
    cards = {number: artwork(root, number) for number in range(1, len(NAMES) + 1)}
    scenes = {f"card-{n}-{shot}": [card] for n, card in cards.items() for shot in "ab"}
    codeless, swapped, covered = (cards[number].copy() for number in (4, 5, 6))
    codeless[30:310, 650:930] = codeless[330:920, 650:1690] = 230
    swapped[180:900, 52:612] = cards[7][180:900, 52:612]
    covered[380:760, 120:540] = (190, 140, 120)
    scenes |= {"several": [cards[1], cards[2], cards[3]], "nothing": []}
    scenes |= {"codeless": [codeless], "swapped": [swapped], "covered": [covered]}
    (folder / "photos").mkdir()
    for seed, (name, scene) in enumerate(scenes.items()):
        (folder / f"photos/{name}.jpg").write_bytes(jpeg_bytes(photograph(scene, seed)[0]))
    with open_batch(Store(root), "fixture", BatchSettings(device="phone")) as batch:
        for path in sorted((folder / "photos").iterdir()):
            batch.add_file(path)
    pcdata.build(root, jobs=IN_PROCESS)
    return root


@pytest.fixture
def built(built_once, tmp_path):
    """`issued`, built from card-N-a.jpg and card-N-b.jpg of each card, and these:

    several.jpg (cards 1 to 3), nothing.jpg, codeless.jpg (card 4; review), swapped.jpg (card 5
    with the face of card 7; review) and covered.jpg (card 6; rejected).
    """
    yield shutil.copytree(built_once, tmp_path / "lab")
    shutil.rmtree(tmp_path / "lab", ignore_errors=True)  # hundreds of copies would fill a disk


@pytest.fixture(scope="session")
def edit_recipe():
    """edit_recipe(dataset, key=value, ...)"""

    def edit(root, **changes):
        path = root / "recipe.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_bytes()) | changes))

    return edit


@pytest.fixture(scope="session")
def add_photos():
    """add_photos(dataset, {name: content}, rig=...): ingest and build; returns their rows."""

    def add(root, files, **settings):
        with open_batch(Store(root), str(list(files)), BatchSettings(**settings)) as batch:
            for name, content in files.items():
                batch.add_bytes(content, name)
        pcdata.build(root, jobs=IN_PROCESS)
        return list(pcdata.open(root).samples(source=list(files)))

    return add
