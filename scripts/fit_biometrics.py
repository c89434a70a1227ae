"""Fit the aggregates in pcdata/biometrics/fitted on the train subjects of Print/Capture Aberdeen.

    python scripts/fit_biometrics.py DIR                 # the matcher and threshold of `verify`
    python scripts/fit_biometrics.py DIR --new-version   # also the mean shape and the quantisers

DIR has the authors' layout; only trainoriginalfaces/ and traininputfaces/ are read. Cards already
printed depend on the mean shape and quantisers: raise TEMPLATE_VERSION when you fit those again.

The captures are by Medvedev, Gonçalves and Cruz, of faces from the University of Stirling's PICS.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from pcdata.biometrics.landmarks import FITTED_FOLDER, aligned_shape, portrait_landmarks
from pcdata.biometrics.matcher import save_arrays
from pcdata.biometrics.matchers.learned import LearnedMatcher
from pcdata.biometrics.template import extract_template
from pcdata.biometrics.template_codec import TemplatePca, as_carried
from pcdata.biometrics.template_layout import GEOMETRY, TEMPLATE_KINDS, TEXTURE
from pcdata.imaging.decode import read_image
from pcdata.imaging.geometry import grey
from pcdata.model.arrays import Array, Image

RELIGHTINGS, SIMULATED_CAPTURES, FOLDS = 8, 3, 5
# Other cameras and populations raise impostors' scores more than they lower genuine ones, so the
# threshold lies nearer the genuine side of the gap.
PLACE_IN_GAP = 0.9
USUAL_LENGTHS = 1.5  # times the median length of a held-out face


def pictures(folder: Path) -> list[Image]:
    return [grey(read_image(path)) for path in sorted(folder.glob("*.jpg"))]


def both_ways(image: Image) -> tuple[Image, Image]:
    return image, cv2.flip(image, 1)


def smooth_field(image: Image, cells: int, rng: np.random.Generator) -> Array:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, image.shape[::-1], interpolation=cv2.INTER_CUBIC)


def relight(image: Image, rng: np.random.Generator) -> Image:
    """The face as another studio might have photographed it."""
    light = (image / 255) ** rng.uniform(0.8, 3.5)
    light *= np.exp(0.25 * smooth_field(image, int(rng.integers(3, 9)), rng))
    light += rng.uniform(-0.4, 0.8) * (light - cv2.GaussianBlur(light, (0, 0), 6))
    return (255 * np.clip(0.85 * light / np.quantile(light, 0.9), 0, 1)).astype(np.uint8)


def degrade(image: Image, rng: np.random.Generator) -> Image:
    """Blur, tone, shading and noise over a wider range than one printer and one phone give."""
    black = rng.uniform(0.03, 0.3) ** 2.2
    light = cv2.GaussianBlur(image / 255, (0, 0), rng.uniform(0.6, 2.2)) ** rng.uniform(1.3, 3.3)
    light = (black + (1 - black) * light) * np.exp(0.12 * smooth_field(image, 3, rng))
    if rng.random() < 0.15:
        shadow = np.clip(smooth_field(image, 2, rng) * rng.uniform(3, 20), 0, 1)
        light *= 1 - rng.uniform(0.3, 0.7) * shadow
    noise = cv2.GaussianBlur(rng.standard_normal(image.shape), (0, 0), 1) * rng.uniform(5, 25)
    return np.clip(light ** (1 / 2.2) * rng.uniform(130, 230) + noise, 0, 255).astype(np.uint8)


def versions(
    original: Image, captures: list[Image], rng: np.random.Generator
) -> Iterator[tuple[Image, list[Image], bool]]:
    """An original, its captures and whether they are real: also mirrored, and relit."""
    for side, picture in enumerate(both_ways(original)):
        yield picture, [both_ways(capture)[side] for capture in captures], True
        for lit in [picture, *(relight(picture, rng) for _ in range(RELIGHTINGS))]:
            yield lit, [degrade(lit, rng) for _ in range(SIMULATED_CAPTURES)], False


def genuine_pairs(folder: Path, names: list[str]) -> list[Array]:
    """For each pair: the reference's template, the probe's, the subject, and whether it is real."""
    rows = []
    for subject, name in enumerate(names):
        original = pictures(folder / "trainoriginalfaces" / name)[0]
        real_captures = pictures(folder / "traininputfaces" / name)
        rng = np.random.default_rng(subject)
        for picture, captures, real in versions(original, real_captures, rng):
            if (reference := extract_template(picture)) is not None:
                probes = map(extract_template, captures)
                rows += [(reference, probe, subject, real) for probe in probes if probe is not None]
    return [np.array(column) for column in zip(*rows, strict=True)]


def fit_mean_shape(folder: Path, names: list[str]) -> dict[str, Array]:
    originals = [pictures(folder / "trainoriginalfaces" / name)[0] for name in names]
    found = [portrait_landmarks(image) for original in originals for image in both_ways(original)]
    return {"points": np.mean([aligned_shape(p) for p in found if p is not None], axis=0).round(6)}


def fit_quantisers(templates: Array) -> dict[str, Array]:
    compression = TemplatePca.fit(templates)
    arrays = {"centre": compression.centre, "axes": compression.axes}
    for name, kind in TEMPLATE_KINDS.items():
        # New faces vary more along the weakest components than the fitted ones do.
        floors = [0.25 * templates[:, part].std(axis=0).mean() for part in (GEOMETRY, TEXTURE)]
        floor = np.repeat(floors, [kind.geometric, kind.texture])
        spread = compression.compress(templates, kind).std(axis=0)
        arrays[f"spread_{name}"] = np.hypot(spread, floor)
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def fit_card_matcher(
    references: Array, probes: Array, subjects: Array, real: Array
) -> dict[str, Array]:
    """The threshold comes from real captures of subjects held out of the fit, fold by fold."""
    matcher, references = LearnedMatcher(), as_carried(references)
    genuine, impostor, lengths = [], [], []
    for fold in range(FOLDS):
        held = subjects % FOLDS == fold
        matcher.fit_genuine(references[~held], probes[~held])
        held &= real
        first, second = matcher.project(references[held]), matcher.project(probes[held])
        lengths.append(np.linalg.norm(first, axis=1))
        scores = first @ second.T / np.outer(lengths[-1], np.linalg.norm(second, axis=1))
        genuine.append(scores.diagonal().min())
        impostor.append(scores[subjects[held][:, None] != subjects[held]].max())
    threshold = round(float(max(impostor) + PLACE_IN_GAP * (min(genuine) - max(impostor))), 2)
    print(f"Held out: impostors up to {max(impostor):.3f}, genuine from {min(genuine):.3f}")
    print(f"Threshold: {threshold}")
    matcher.fit_genuine(references, probes)
    usual_length = np.array(USUAL_LENGTHS * np.median(np.concatenate(lengths)))
    return matcher.fitted() | {"threshold": np.array(threshold), "usual_length": usual_length}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--new-version", action="store_true")
    args = parser.parse_args()
    names = sorted(path.name for path in (args.folder / "trainoriginalfaces").iterdir())
    if args.new_version:
        save_arrays(FITTED_FOLDER / "mean_shape.npz", fit_mean_shape(args.folder, names))
    references, probes, subjects, real = genuine_pairs(args.folder, names)
    if args.new_version:
        templates = np.concatenate([references, probes])
        save_arrays(FITTED_FOLDER / "quantisers.npz", fit_quantisers(templates))
    matcher = fit_card_matcher(references, probes, subjects, real)
    save_arrays(FITTED_FOLDER / "card_matcher.npz", matcher)


if __name__ == "__main__":
    main()
