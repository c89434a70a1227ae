import shutil
from functools import cache

import cv2
import numpy as np
import pytest

import pcdata
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.evaluation import outputs
from pcdata.lab.importing import import_portraits
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.files import write_atomic
from pcdata.workers import IN_PROCESS


@cache
def _picture(person, variant):
    return cv2.resize(draw_portrait(person, variant)[80:-130, 80:-80], None, fx=0.6, fy=0.6)


class Shoot:
    """Writes drawn people, and dull noisy copies of them, in the layouts that `import` reads."""

    def original(self, path, person, variant=0, quality=95):
        write_atomic(path, jpeg_bytes(_picture(person, variant), quality), durable=False)

    def capture(self, path, person, seed, variant=0):
        rng, picture = np.random.default_rng([person, seed]), _picture(person, variant)
        dull = rng.uniform(0.5, 0.8) * cv2.GaussianBlur(picture, (0, 0), 1) + 30
        noisy = (dull + rng.normal(0, 3, picture.shape)).astype(np.uint8)
        write_atomic(path, jpeg_bytes(noisy), durable=False)

    def authors_layout(self, folder, train, test, seeds=(0, 1, 2), prefix="p", quality=95):
        for split, people in (("train", train), ("test", test)):
            for person in people:
                name = f"{prefix}{person}"
                self.original(
                    folder / f"{split}originalfaces/{name}/{name}.jpg", person, 0, quality
                )
                for seed in seeds:
                    self.capture(
                        folder / f"{split}inputfaces/{name}/{person}-{seed}.jpg", person, seed
                    )
        return folder

    def take(self, name, folder, **options):
        return import_portraits(name, folder, jobs=IN_PROCESS, **options)


@pytest.fixture(scope="package")
def shoot():
    return Shoot()


@pytest.fixture(scope="package")
def imported(tmp_path_factory, shoot):
    """Five train and three test subjects, each with three captures by `phone`. Do not change it."""
    work = tmp_path_factory.mktemp("evaluation")
    shoot.take(
        work / "lab", shoot.authors_layout(work / "files", range(5), range(5, 8)), device="phone"
    )
    return work / "lab"


@pytest.fixture(scope="package")
def studied(imported, shoot):
    """The same with a selfie of each, and a further capture by `scanner`. Do not change it."""
    work = imported.parent
    root = shutil.copytree(imported, work / "studied/lab")
    shoot.take(
        root, shoot.authors_layout(work / "scans", range(5), range(5, 8), [3]), device="scanner"
    )
    for person in range(8):
        selfie = cv2.resize(draw_portrait(person, 1), None, fx=0.5, fy=0.5)
        write_atomic(work / f"selfies/p{person}/1.jpg", jpeg_bytes(selfie), durable=False)
    pcdata.ingest(root, [work / "selfies"], selfies=True)
    pcdata.build(root, jobs=IN_PROCESS)
    return root


@pytest.fixture
def study(studied, tmp_path):
    return shutil.copytree(studied, tmp_path / "lab")


@pytest.fixture
def lab(imported, tmp_path):
    return shutil.copytree(imported, tmp_path / "lab")


@pytest.fixture
def with_figures():
    """See `figures_only_on_request`."""


@pytest.fixture(autouse=True)
def figures_only_on_request(request, monkeypatch):
    """Drawing takes most of a small evaluation's time."""
    if "with_figures" not in request.fixturenames:
        monkeypatch.setattr(outputs, "matcher_plots", lambda trials: [])
        monkeypatch.setattr(outputs, "detector_plots", lambda verdicts: [])
