"""The benchmarks' inputs. They are slow to make, so they are kept in benchmarks/work."""

import json
import os
import shutil
from pathlib import Path

import yaml

import pcdata
from benchmarks.measure import measure

WORK = Path(os.environ.get("PCDATA_BENCH_WORK", Path(__file__).parent / "work")).resolve()
TEST_DATA = Path(os.environ.get("PCDATA_TEST_DATA", "no test data"))
TOOLS = TEST_DATA.parent / "tools"
SEED = int(os.environ.get("PCDATA_BENCH_SEED", 2027))


def kept(name, make):
    """WORK/name, which `make(path)` fills the first time."""
    path, done = WORK / name, WORK / f"{name}.done"
    if not done.exists():
        shutil.rmtree(path, ignore_errors=True)
        WORK.mkdir(parents=True, exist_ok=True)
        make(path)
        done.touch()
    return path


def scratch(name="scratch", copy_of=None):
    shutil.rmtree(WORK / name, ignore_errors=True)
    return shutil.copytree(copy_of, WORK / name) if copy_of else WORK / name


def drawn_faces(count):
    from pcdata.imaging.encode import jpeg_bytes
    from pcdata.simulation.portraits import draw_portrait

    def draw(folder):
        folder.mkdir()
        for n in range(count):
            (folder / f"face-{n:03d}.jpg").write_bytes(jpeg_bytes(draw_portrait(SEED + n)))

    return kept(f"faces-{count}", draw)


def edit_recipe(dataset, **changes):
    path = dataset / "recipe.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_bytes()) | changes))


def dataset(name, faces, **recipe):
    def make(path):
        pcdata.init(path, faces)
        edit_recipe(path, **recipe)
        pcdata.build(path)

    return kept(name, make)


def simulated(subjects, photos_per_card):
    shoot = {"rig": "office-laser", "photos_per_card": photos_per_card, "seed": SEED}
    return dataset(f"simulated-{subjects}", drawn_faces(subjects), simulate=[shoot])


def london(name="london", **recipe):
    return dataset(name, TEST_DATA / "london/originals", **recipe)


def shoot(cards, tier, count=96, size=(4032, 3024)):
    """Photos of a dataset's PDF by the test data's virtual printer and phone, and their truth."""

    def photograph(path):
        options = ["--tier", tier, "--count", count, "--seed", SEED, "--size", *size]
        options += ["--backgrounds", TEST_DATA / "backgrounds"]
        measure(TOOLS / "photograph.py", cards, path, *options)

    return kept(f"{cards.name}-{tier}-{size[0]}", photograph)


def truth_of(photos):
    return [json.loads(line) for line in (photos / "truth.jsonl").read_text().splitlines()]
