from functools import cache

import cv2
import numpy as np
import pytest

from pcdata.imaging.encode import jpeg_bytes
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
