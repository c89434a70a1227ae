"""The figures of docs/measurements.md.

python benchmarks/simulation.py speed [--augraphy PYTHON]   # an environment that has Augraphy
python benchmarks/simulation.py memory
python benchmarks/simulation.py corners
python benchmarks/simulation.py training DIR   # DIR: real captures in the authors' layout
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import psutil
import yaml
from threadpoolctl import threadpool_limits

import pcdata
from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import png_bytes
from pcdata.lab.calibration.simulate import simulate
from pcdata.lab.evaluation.evaluate import evaluate
from pcdata.lab.importing import import_portraits
from pcdata.model.package_data import preset_names
from pcdata.simulation.photo import simulate_photo
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.portraits import draw_portrait
from pcdata.simulation.rig import load_rig
from pcdata.store.files import write_atomic
from pcdata.store.store import Store

CARD_MM = (85.6, 54.0)
VERSIONS = 20
AUGRAPHY = """
import random, statistics, sys, time, cv2, numpy, augraphy
import matplotlib.font_manager  # Augraphy uses it without importing it
cv2.setNumThreads(1); random.seed(0); numpy.random.seed(0)
card, times = cv2.imread(sys.argv[1]), []
for _ in range(25):  # the first five compile
    pipeline, start = augraphy.default_augraphy_pipeline(), time.process_time()
    pipeline(card)
    times.append(time.process_time() - start)
print(1000 * statistics.median(times[5:]))
"""


def drawn_cards(work: Path, count: int) -> Store:
    for seed in range(count):
        write_atomic(work / f"faces/{seed}.png", png_bytes(draw_portrait(seed)))
    pcdata.init(work / "lab", work / "faces")
    pcdata.cards(work / "lab")
    return Store(work / "lab")


def median_ms(function: Callable[..., object], *arguments: object, runs: int = 21) -> float:
    times = []
    for seed in range(runs):
        start = time.process_time()
        function(*arguments, seed)
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def speed(work: Path, augraphy: str | None) -> None:
    store = drawn_cards(work, 1)
    artwork = read_image(store.artwork_path(store.cards.keys()[0]))
    card = cv2.resize(artwork, (1011, 638), interpolation=cv2.INTER_AREA)
    portrait = cv2.resize(draw_portrait(0), (500, 625), interpolation=cv2.INTER_AREA)
    cv2.setNumThreads(1)
    print("Median CPU ms: 500 × 625 portrait, 1011 × 638 card, whole photo")
    with threadpool_limits(1):
        for name in preset_names():
            rig = load_rig(name)
            times = [median_ms(simulate_picture, portrait, rig)]
            times.append(median_ms(simulate_picture, card, rig.at_size(CARD_MM[0])))
            if rig.pose is not None:
                times.append(median_ms(simulate_photo, artwork, CARD_MM, rig, runs=5))
            print(f"{name:16}", *(f"{ms:6.1f}" for ms in times))
    if augraphy:
        write_atomic(work / "card.png", png_bytes(card))
        answer = subprocess.check_output([augraphy, "-c", AUGRAPHY, "card.png"], cwd=work)
        print(f"Augraphy's default pipeline on the card: {float(answer.split()[-1]):.0f}")


def memory(work: Path) -> None:
    write_atomic(work / "in/face.png", png_bytes(cv2.resize(draw_portrait(0), (240, 300))))
    for count in (50, 2000):
        options = ["--count", str(count), "--jobs", "1", "--out", str(work / "out")]
        command = [sys.executable, "-m", "pcdata", "simulate", str(work / "in"), *options]
        process, peak = (
            psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
            0,
        )
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        print(f"--count {count}: {peak / 1e6:.0f} MB")


def corners(work: Path) -> None:
    root = drawn_cards(work, 10).root
    names = [name for name in preset_names() if load_rig(name).pose is not None]
    recipe = yaml.safe_load((root / "recipe.yaml").read_bytes())
    recipe["simulate"] = [{"rig": name, "photos_per_card": 2} for name in names]
    (root / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    pcdata.build(root)
    print("Photos, accepted, code read; a photo's worst corner in mm: median, maximum")
    for name in names:
        samples, errors = list(Store(root).index.samples(rig=name)), []
        for sample in (sample for sample in samples if sample.corners):
            true = np.array(sample.simulation["corners"], np.float32)
            px_per_mm = np.sqrt(cv2.contourArea(true) / np.prod(CARD_MM))
            errors.append(np.linalg.norm(true - sample.corners, axis=1).max() / px_per_mm)
        accepted = sum(sample.status == "accepted" for sample in samples)
        read = sum(sample.graphic_code_read for sample in samples)
        print(
            f"{name:16}", len(samples), accepted, read, f"{np.median(errors):.3f} {max(errors):.3f}"
        )


def stock_versions(originals: Path, out: Path) -> None:
    """What a training loop usually has in place of a simulator."""
    import pcdata.simulation.transforms  # noqa: F401, I001 (turns albumentations' update check off)
    import albumentations as A

    steps = [
        A.Perspective((0.01, 0.03), p=1),
        A.ColorJitter(0.3, 0.3, 0.3, 0.03, p=1),
        A.RandomGamma(p=0.5),
        A.OneOf([A.GaussianBlur(), A.MotionBlur()], p=0.8),
        A.ISONoise(p=0.8),
        A.ImageCompression(quality_range=(60, 95), p=1),
    ]
    pipeline = A.Compose(steps, seed=0)
    for path in sorted(originals.glob("*/*")):
        for number in range(VERSIONS):
            version = pipeline(image=read_image(path))["image"]
            write_atomic(
                out / path.parent.name / f"{number}.png", png_bytes(version), durable=False
            )


def training(work: Path, data: Path) -> None:
    """The default matcher on the real test captures, after training on each kind of capture."""
    originals = data / "trainoriginalfaces"
    import_portraits(work / "real", data)
    report("real captures", evaluate(work / "real"))
    for name in ("aberdeen-phone", "office-laser", "stock albumentations"):
        if name in preset_names():
            simulate(originals, work / name / "captures", rig=name, count=VERSIONS, seed=1)
        else:
            stock_versions(originals, work / name / "captures")
        dataset = shutil.copytree(work / "real", work / name / "dataset")
        import_portraits(dataset, work / name / "captures", originals=originals, simulated=True)
        report(name, evaluate(dataset, origin="real", train_origin="simulated"))
        shutil.rmtree(work / name)


def report(name: str, result) -> None:
    pairs = f"{result.genuine} genuine and {result.impostor} impostor pairs"
    print(f"{name:22} EER {result.eer:.2%}, AUC {result.auc:.6f}, {pairs}", *result.notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "memory", "corners", "training"])
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--augraphy", metavar="PYTHON")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {
            "speed": lambda work: speed(work, arguments.augraphy),
            "memory": memory,
            "corners": corners,
            "training": lambda work: training(work, arguments.data),
        }[arguments.what](Path(folder))
