"""The figures of docs/measurements.md.

python benchmarks/matchers.py accuracy DIR   # DIR: real captures in the authors' layout
python benchmarks/matchers.py speed          # a template, and `evaluate` on a made-up index
python benchmarks/matchers.py study [ONNX]   # three matchers on one, with embeddings cached
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.biometrics.matchers.registry import make_matcher
from pcdata.biometrics.template import extract_template
from pcdata.card.design.portrait import passport_crop
from pcdata.imaging.encode import jpeg_bytes
from pcdata.lab.evaluation.embeddings import EmbeddingCache
from pcdata.lab.evaluation.evaluate import evaluate
from pcdata.lab.evaluation.sources import read_source
from pcdata.lab.evaluation.wording import percent
from pcdata.lab.importing import import_portraits
from pcdata.model.ids import digest
from pcdata.model.records import OriginalRecord
from pcdata.model.sample import Finding, Measures, Sample
from pcdata.simulation.portraits import draw_portrait
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store

MOVED = 20


def accuracy(data: Path, work: Path) -> None:
    imported = import_portraits(work / "real", data)
    print(f"Accepted {imported.accepted} of {imported.new}")
    for matcher in ("l1", "ann", "learned"):
        for options in ({}, {"as_card": True}, {"folds": 5}, {"folds": 5, "as_card": True}):
            result = evaluate(work / "real", matcher, **options)
            rates = percent(result.eer), percent(result.fnmr_at_fmr["0.0001"])
            print(f"{matcher} {options}: EER {rates[0]}, FNMR at FMR 0.01% {rates[1]}")
    for row in evaluate(work / "real", folds=5, table_1=True).table_1:
        print(row.template, {name: percent(figures.eer) for name, figures in row.ours.items()})
    misfiling(data, work)


def misfiling(data: Path, work: Path) -> None:
    rng, folder = random.Random(0), shutil.copytree(data, work / "moved", copy_function=shutil.copy)
    subjects, truth = sorted(folder.glob("*inputfaces/*")), {}
    for subject in subjects:
        subject.chmod(0o755)
    for path in rng.sample(sorted(folder.glob("*inputfaces/*/*")), MOVED):
        path.rename(rng.choice([s for s in subjects if s != path.parent]) / path.name)
        truth[path.name] = path.parent.name
    doubts = import_portraits(work / "misfiled", folder).misfiled
    named = sum(truth.get(doubt.source) == doubt.likely_subject for doubt in doubts)
    print(f"Moved {MOVED}; in review {len(doubts)}; with the true subject named {named}")


def template_time() -> None:
    pictures = [draw_portrait(seed) for seed in range(20)]
    faces = [(picture, portrait_landmarks(picture)) for picture in pictures]
    portraits = [
        passport_crop(p, points, (440, 570)).pixels for p, points in faces if points is not None
    ]
    started = time.process_time()
    for portrait in portraits * 10:
        extract_template(portrait)
    print(f"Template: {100 * (time.process_time() - started) / len(portraits):.1f} ms")


def made_up_dataset(folder: Path, samples: int, subjects: int) -> None:
    """An index of the real size. Originals are one picture with landmarks of their own."""
    rng, picture = np.random.default_rng(0), draw_portrait(0)
    points, content = portrait_landmarks(picture), jpeg_bytes(picture)
    assert points is not None
    store = Store.create(folder, "")
    (folder / "faces").mkdir()
    with store.index.transaction():
        for name, subject in store.add_subjects({f"s{n}": None for n in range(subjects)}).items():
            landmarks, original_id = points + rng.normal(0, 4, (68, 2)), digest(name)
            original = OriginalRecord(
                original_id=original_id,
                sha256=digest(name, length=64),
                suffix=".jpg",
                name=name,
                subject_id=subject.subject_id,
                landmarks=landmarks.tolist(),
            )
            store.originals.put(original_id, original, {".jpg": content})
            template = extract_template(picture, landmarks)
            assert template is not None
            for number in range(samples // subjects + 1):
                captured = (template + rng.normal(0, 0.008, 296)).astype("<f4").tobytes()
                sample = made_up_sample(original, number, rng)
                (folder / str(sample.face)).hardlink_to(store.original_path(original))
                finding = Finding(sample_id=sample.sample_id, template=captured)
                store.index.put_rows(sample.source_sha256, "", [(sample, finding)])
    store.close()


def made_up_sample(original: OriginalRecord, number: int, rng: np.random.Generator) -> Sample:
    tilt, brightness, blur = rng.random(3) * (50, 1, 0.3)
    return Sample(
        sample_id=digest(original.name, number),
        source=f"{original.name}-{number}.jpg",
        source_sha256=digest(original.name, number, length=64),
        origin="simulated",
        status="accepted",
        subject=original.name,
        original_id=original.original_id,
        kind="genuine",
        role="capture" if number else "selfie",
        face=f"faces/{original.name}-{number}.jpg",
        landmarks=np.round(original.landmarks, 1).tolist(),
        measures=Measures(tilt_deg=tilt, brightness=brightness, blur_mm=blur),
        batch=1,
        device=f"phone {number % 3}",
        lighting=f"light {number % 4}",
    )


def fill_cache(folder: Path, matcher: str) -> None:
    """With made-up embeddings of the real size, since real ones would take many minutes."""
    store, embedder = Store(folder), make_matcher(matcher).embedder
    assert embedder is not None
    cache, blank = EmbeddingCache(Derived.FEATURES.within(folder)), embedder.blank()
    source = read_source(store, cache).against_selfies()
    mixing = np.random.default_rng(0).normal(size=(296, len(blank))).astype(np.float32)
    centre = source.corpus.digital.templates.mean(axis=0)

    def encode(rows: np.ndarray) -> np.ndarray:
        return (rows - centre) @ mixing if rows.ndim == 2 else blank[None]

    with patch.object(EmbeddingCache, "_chips", lambda _, faces, __: iter(faces.templates)):
        for name in (embedder.fingerprint, f"{embedder.fingerprint}-altered"):
            source.embedded(replace(embedder, fingerprint=name, encode=encode))
    store.close()


def evaluate_time(folder: Path, *options: str) -> None:
    command = [sys.executable, "-m", "pcdata", "evaluate", str(folder), "--json", "-j1", *options]
    with tempfile.TemporaryFile() as output:
        child, peak, cpu = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL), 0, 0.0
        while child.poll() is None:
            peak, cpu = max(peak, child.memory_info().rss), sum(child.cpu_times()[:2])
            time.sleep(0.02)
        output.seek(0)
        pairs = json.load(output)["impostor"]
    print(f"evaluate {' '.join(options)}: {pairs:,} impostors, {cpu:.1f} s CPU, {peak >> 20} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["accuracy", "speed", "study"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--samples", type=int, default=30_000)
    parser.add_argument("--subjects", type=int, default=300)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as work, threadpool_limits(1):
        if args.what == "accuracy":
            return accuracy(args.data, Path(work))
        made_up_dataset(Path(work) / "large", args.samples, args.subjects)
        if args.what == "study":
            pretrained = ["dlib", *([str(args.data)] if args.data else [])]
            for matcher in pretrained:
                fill_cache(Path(work) / "large", matcher)
            words = [f"--matcher={name}" for name in [*pretrained, "card", "l1"][:3]]
            words += ["--against=selfies", "--protocol=everyone"]
            return evaluate_time(Path(work) / "large", *words)
        template_time()
        for options in ([], ["--folds", "5"], ["--matcher", "ann"]):
            evaluate_time(Path(work) / "large", *options)


if __name__ == "__main__":
    main()
