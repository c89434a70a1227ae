import json
import pickle
import shutil

import cv2
import numpy as np
import pytest

import pcdata
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes
from pcdata.imaging.geometry import homography_between, outline_of
from pcdata.lab.opening import open_dataset
from pcdata.workers import IN_PROCESS


def apart_px(first, second):
    """The median length of the optical flow between two pictures, where they have detail."""
    first, second = (cv2.equalizeHist(cv2.cvtColor(p, cv2.COLOR_RGB2GRAY)) for p in (first, second))
    corners = cv2.goodFeaturesToTrack(first[30:-30, 30:-30], 40, 0.02, 12) + 30
    moved, _, _ = cv2.calcOpticalFlowPyrLK(first, second, corners, None, winSize=(41, 41))
    return np.median(np.linalg.norm(moved - corners, axis=2))


def test_pairs_show_what_was_printed_in_place_in_a_dataset_and_its_release(planted, released):
    pairs = pickle.loads(pickle.dumps(pcdata.open(planted.root).pairs()))
    assert len(pairs) == len(list(pcdata.open(planted.root).samples(status="accepted")))
    own = {sample.sample_id: (printed, captured) for printed, captured, sample in pairs}
    assert max(apart_px(*pair) for pair in own.values()) < 0.5
    for format in ("imagefolder", "authors", "fiftyone"):
        from_release = pcdata.open(released(format)).pairs()
        assert {sample.kind for *_, sample in from_release} == {"genuine", "swap"}
        for *pictures, sample in from_release:
            assert np.array_equal(pictures, own[sample.sample_id])


def test_a_release_without_printed_pictures_registers_its_originals(released, tmp_path):
    """As the first releases are: they also have no landmarks of the originals."""
    release = shutil.copytree(released("imagefolder"), tmp_path / "first")
    for table in release.rglob("*.jsonl"):
        later = ["landmarks"] if table.name == "originals.jsonl" else ["printed_file_name"]
        rows = map(json.loads, table.read_bytes().splitlines())
        kept = ({k: v for k, v in r.items() if k not in (*later, "presentation")} for r in rows)
        table.write_text("\n".join(map(json.dumps, kept)))
    pairs = pcdata.open(release).pairs(split="train", origin="real")
    assert {sample.kind for *_, sample in pairs} == {"genuine"}
    assert max(apart_px(printed, captured) for printed, captured, _ in pairs) < 0.7
    with open_dataset(release, "stored", or_release=True) as store:
        assert {len(original.landmarks) for original in store.originals.all().values()} == {68}


@pytest.fixture(scope="module")
def imported(faces, tmp_path_factory):
    """Two captures of two sizes, each cut askew from its original."""
    folder = tmp_path_factory.mktemp("imported")
    for grown, face in enumerate(sorted(faces.iterdir())[:2]):
        original, size = read_image(face), (300 + 20 * grown, 380 + 30 * grown)
        askew = outline_of(original) + np.array([[20, 14], [-12, 22], [-19, -12], [13, -20]])
        to_capture = homography_between(askew, outline_of(np.empty(size[::-1])))
        capture = cv2.GaussianBlur(cv2.warpPerspective(original, to_capture, size), (0, 0), 1)
        for role, picture in (("originals", original), ("captures", capture // 4 * 3 + 20)):
            (folder / role / face.stem).mkdir(parents=True)
            (folder / role / face.stem / "a.jpg").write_bytes(jpeg_bytes(picture))
    pcdata.import_portraits(folder / "lab", folder, simulated=True, jobs=IN_PROCESS)
    return folder / "lab"


def test_imported_captures_are_registered_to_their_originals(imported, tmp_path):
    release = pcdata.export(imported, tmp_path / "v1", with_originals=True).folder
    for name in (imported, release):
        dataset = pcdata.open(name)
        assert len(dataset.pairs()) == 2
        for printed, captured, sample in dataset.pairs():
            assert np.array_equal(captured, dataset.face(sample))
            assert apart_px(printed, captured) < 0.5
    assert dataset.pairs(size=(96, 128))[-1][0].shape == (128, 96, 3)


def test_a_data_loader_batches_pairs_in_a_spawned_worker(imported):
    data = pytest.importorskip("torch.utils.data")
    pairs = pcdata.open(imported).pairs()
    loader = data.DataLoader(pairs, batch_size=2, num_workers=1, multiprocessing_context="spawn")
    ((printed, captured, samples),) = loader
    assert printed.shape == captured.shape == (2, 380, 300, 3)
    assert list(samples) == [sample for *_, sample in pairs]
    assert max(map(apart_px, printed.numpy(), captured.numpy())) < 0.5
