"""The `calibrate` verb: fit a rig to the real captures of a dataset's train subjects."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

import cv2
import numpy as np

from pcdata.biometrics.default_matcher import card_score
from pcdata.biometrics.template import extract_template
from pcdata.imaging.decode import read_image
from pcdata.imaging.formats import format_of, open_picture
from pcdata.imaging.geometry import shrink_to
from pcdata.lab.calibration.sheet import Tile, draw_sheet, save_sheet
from pcdata.lab.opening import open_dataset
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import Presentation
from pcdata.model.progress import Progress, silent, track
from pcdata.model.sample import Sample
from pcdata.simulation.fitting.estimate import first_estimate, habits_of
from pcdata.simulation.fitting.measure import Habits, Parameters
from pcdata.simulation.fitting.prints import (
    PrintMeasures,
    Survey,
    measure_print,
    measure_simulations,
    survey_print,
)
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.rig import Rig, Settings, load_rig, rig_text
from pcdata.store.files import write_atomic
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts
from pcdata.workers import map_in_order

Item = TypeVar("Item")

_MOST_PRINTS, _MOST_FRAMES = 60, 10  # more would take longer and change little
_STANDARD_TABLE_MEAN = 57.625  # of the JPEG standard's table for lightness, which is quality 50
_USABLE: dict[str, Any] = {
    "status": "accepted",
    "split": "train",
    "kind": "genuine",
    "picture_id": None,
    "role": ["capture", "portrait"],
    "origin": ["real", "imported"],
}
Result = TypeVar("Result")

MIN_PRINTS, MIN_CAPTURES = 5, 20
_SIMULATIONS = (45, 180)  # for a rough correction of the rig, and then a fine one
_MOST_SIMULATIONS_OF_A_PRINT = 6
_SHEET_PRINTS = 6


@dataclass(frozen=True)
class RealPrint:
    original: Path
    faces: tuple[Path, ...]
    landmarks: tuple[Points, ...]
    sources: tuple[Path, ...]
    height_mm: float
    """Of the portrait on paper."""
    px_per_mm: float
    """The resolution of the files that the captures came in."""
    may_be_shown: bool


Surveyed = tuple[RealPrint, Survey]


class ScoreShift(Frozen):
    """How far printing and capture lower a matcher's score of a picture against itself."""

    matcher: str = "card"
    real: float
    real_spread: float
    """The standard deviation."""
    simulated: float
    simulated_spread: float


class TooFewCaptures(PcdataError):
    """There is not enough to tell a spread from."""


@dataclass(frozen=True)
class Fit:
    rig: Rig
    surveyed: list[Surveyed]
    score_shift: ScoreShift

    @property
    def captures(self) -> int:
        return sum(len(survey.to_captures) for _, survey in self.surveyed)


class FittedRig(Frozen):
    path: Path
    sheet: Path | None
    """Real and simulated portraits side by side; null if no subject may be shown."""
    device: str | None
    """Null for the rig of all devices together."""
    prints: int
    captures: int
    score_shift: ScoreShift
    between_prints: dict[str, float]
    """For each stage, the share of its variation that lies between prints, not between frames."""


class Calibration(Frozen):
    rigs: tuple[FittedRig, ...]
    too_few: tuple[str, ...]
    """Devices with too few captures for a rig of their own."""


def calibrate(
    name: str | Path,
    out: str | Path,
    *,
    device: str | None = None,
    presentation: str = "direct",
    portrait_mm: float = 30,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Calibration:
    """Fit a rig to the real captures of a dataset's train subjects.

    Args:
        name: The dataset's folder.
        out: The rig's YAML file. Each of several devices with enough captures gets one beside it.
        device: Fit this device's captures alone.
        presentation: Fit these recaptures, such as `screen`, in place of direct captures.
        portrait_mm: The printed height of imported portraits, in millimetres.
        jobs: Worker processes; by default one a core.
        scheduler: A Dask scheduler's address, in their place.
        progress: Called with the task, how much is done, and the total.

    Example:
        >>> rig = pcdata.calibrate("lab", "lab-rig.yaml").rigs[0].path
    """
    out = Path(out)
    if presentation not in get_args(Presentation):
        known = ", ".join(get_args(Presentation))
        raise PcdataError(f"There is no presentation '{presentation}'. Use: {known}.")
    if not 5 <= portrait_mm <= 500:
        raise PcdataError(f"A portrait cannot be {portrait_mm:g} mm high. Give 5 to 500.")
    with open_dataset(name, "built", jobs=jobs, progress=progress) as store:
        fitted, too_few = [], []
        where = {"jobs": jobs, "scheduler": scheduler, "shared": [store.root]}
        devices = store.index.count_by("device", **_USABLE, presentation=presentation)
        wanted = _wanted(out, device, sorted(filter(None, devices)))
        for number, (path, only) in enumerate(wanted.items()):
            filters = {"presentation": presentation} | ({"device": only} if only else {})
            prints = real_prints(store, portrait_mm, **filters)
            try:
                fitted.append(_save(fit_rig(prints, where, progress), path, only, store))
            except TooFewCaptures:
                if number == 0:
                    raise
                too_few.append(str(only))
    return Calibration(rigs=tuple(fitted), too_few=tuple(too_few))


def _wanted(out: Path, device: str | None, devices: list[str]) -> dict[Path, str | None]:
    """Each file to write, with its device."""
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise PcdataError(f"A rig is a YAML file. Give {out.name} the ending .yaml.")
    if device and device not in devices:
        known = ", ".join(devices) or "none is named"
        raise PcdataError(
            f"No train capture is from '{device}'. Choose among the devices: {known}."
        )
    wanted = {out: device}
    for number, one in enumerate(devices if len(devices) > 1 and not device else [], 1):
        path = out.with_stem(out.stem + "-" + re.sub(r"\W+", "-", one.lower())[:60].strip("-"))
        wanted[path.with_stem(f"{path.stem}-{number}") if path in wanted else path] = one
    for path in wanted:
        if path.exists() and not _is_fitted(path):
            raise PcdataError(f"{path} exists and is not a fitted rig. Give --out another name.")
    return wanted


def _is_fitted(path: Path) -> bool:
    try:
        return load_rig(path).basis == "fitted"
    except PcdataError:
        return False


def _save(fit: Fit, path: Path, device: str | None, store: Store) -> FittedRig:
    origin = store.recipe.source.name or store.root.name
    words = {
        "description": f"The printer and {device or 'cameras'} of {origin}.",
        "source": f"{fit.captures} real captures of {len(fit.surveyed)} prints of train subjects.",
    }
    write_atomic(path, rig_text(fit.rig.model_copy(update=words)).encode())
    sheet, sheet_path = comparison_sheet(fit), path.with_name(f"{path.stem}-sheet.jpg")
    if sheet is not None:
        store.remember_results(sheet_path)
        save_sheet(sheet_path, sheet)
    return FittedRig(
        path=path,
        sheet=None if sheet is None else sheet_path,
        device=device,
        prints=len(fit.surveyed),
        captures=fit.captures,
        score_shift=fit.score_shift,
        between_prints=_between_prints(fit.rig),
    )


def _between_prints(rig: Rig) -> dict[str, float]:
    shares: dict[str, list[float]] = {}
    for key, link in rig.links.items():
        shares.setdefault(key.split(".")[1], []).append(float(np.square(link.print).sum()))
    return {stage: round(min(float(np.mean(values)), 1), 2) for stage, values in shares.items()}


def real_prints(store: Store, portrait_mm: float, **filters: Any) -> list[RealPrint]:
    """Of the train subjects. `portrait_mm` is the printed height of imported portraits."""
    ids = defaultdict(list)
    for row in store.index.rows(**_USABLE, **filters):
        ids[str(row.original_id), row.card_id].append(row.sample_id)
    facts, layouts, prints = subject_facts(store), store.layouts.all(), []
    for (original_id, card_id), sample_ids in _evenly(list(ids.items()), _MOST_PRINTS):
        samples = list(store.index.samples(sample_id=_evenly(sample_ids, _MOST_FRAMES)))
        samples = [sample for sample in samples if sample.landmarks]
        if not samples:
            continue
        original = store.originals[original_id]
        height_mm = (
            layouts[store.cards[card_id].layout_id].portrait_mm[3] if card_id else portrait_mm
        )
        prints.append(
            RealPrint(
                original=store.original_path(original),
                faces=tuple(store.root / str(sample.face) for sample in samples),
                landmarks=tuple(np.array(sample.landmarks) for sample in samples),
                sources=tuple(store.source_path(store.sources[s.source_sha256]) for s in samples),
                height_mm=height_mm,
                px_per_mm=float(np.median([_px_per_mm(sample, height_mm) for sample in samples])),
                may_be_shown=facts[original.subject_id].publish,
            )
        )
    return prints


def jpeg_quality(path: Path) -> float | None:
    """The quality setting that would give a JPEG file's quantisation; None for other files."""
    if format_of(path) != "JPEG":
        return None
    with open_picture(path, "JPEG") as picture:
        tables = picture.quantization
    scale = 100 * float(np.mean(tables[min(tables)])) / _STANDARD_TABLE_MEAN
    return 100 - scale / 2 if scale <= 100 else max(5000 / scale, 1)


def _px_per_mm(sample: Sample, height_mm: float) -> float:
    assert sample.source_size
    return sample.measures.px_per_mm or sample.source_size[1] / height_mm


def _evenly(items: list[Item], most: int) -> list[Item]:
    places = np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)
    return [items[place] for place in places]


def fit_rig(prints: list[RealPrint], where: dict[str, Any], progress: Progress) -> Fit:
    """`where` holds the arguments of `map_tasks`."""

    def on_workers(
        function: Callable[[Item], Result], items: list[Item], task: str
    ) -> list[Result]:
        results = track(map_in_order(function, items, **where), task, len(items), progress)
        return [result for _, result in results]

    _require_enough([len(one.faces) for one in prints], "accepted")
    surveys = on_workers(_survey, prints, "Registering prints")
    surveyed = [(one, survey) for one, survey in zip(prints, surveys, strict=True) if survey]
    _require_enough([len(survey.to_captures) for _, survey in surveyed], "usable")
    usable = [survey for _, survey in surveyed]
    habits = habits_of(usable)
    measures = on_workers(partial(_measure, habits), surveyed, "Measuring prints")
    estimate = first_estimate(usable, measures, habits, _compression(surveyed))
    for round_number, simulations in enumerate(_SIMULATIONS, 1):
        each = min(-(-simulations // len(surveyed)), _MOST_SIMULATIONS_OF_A_PRINT)
        check = partial(_measure_simulated, estimate.rig(), habits, each)
        task = f"Checking the rig, round {round_number}"
        simulated = on_workers(check, list(enumerate(surveyed)), task)
        estimate = estimate.corrected([frame for frames in simulated for frame in frames])
    rig = estimate.rig()
    shifts = on_workers(partial(_score_shifts, rig), list(enumerate(surveyed)), "Scoring")
    real, made = (np.concatenate(side) for side in zip(*shifts, strict=True))
    shift = ScoreShift(
        real=real.mean(), real_spread=real.std(), simulated=made.mean(), simulated_spread=made.std()
    )
    return Fit(rig, surveyed, shift)


def comparison_sheet(fit: Fit) -> Image | None:
    """Originals, real captures and simulated ones; None if no subject may be shown."""
    shown = [pair for pair in fit.surveyed if pair[0].may_be_shown][:_SHEET_PRINTS]
    rows = [_comparison(*pair, fit.rig, seed) for seed, pair in enumerate(shown)]
    return draw_sheet(rows, 300) if rows else None


def _comparison(one: RealPrint, survey: Survey, rig: Rig, seed: int) -> list[Tile]:
    original = shrink_to(read_image(one.original), survey.longest_px)
    frames = list(survey.to_captures)
    real = [read_image(one.faces[frames[place]]) for place in (0, len(frames) // 2, -1)]
    to_frame, size = survey.to_captures[frames[0]], real[0].shape[1::-1]

    def framed(picture: Image) -> Image:
        return cv2.warpPerspective(
            picture, to_frame, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )

    simulated = (simulate_picture(original, rig, (seed, n), print_seed=seed) for n in range(3))
    return [
        ("original", framed(original)),
        *(("real", capture) for capture in real),
        *(("simulated", framed(picture.pixels)) for picture in simulated),
    ]


def _require_enough(frames: list[int], which: str) -> None:
    if len(frames) < MIN_PRINTS or sum(frames) < MIN_CAPTURES:
        raise TooFewCaptures(
            f"Calibration needs at least {MIN_CAPTURES} real captures of {MIN_PRINTS} or more "
            f"prints of train subjects, and there are {sum(frames)} {which} captures of "
            f"{len(frames)}. Add more with `pcdata ingest` or `pcdata import`."
        )


def _compression(surveyed: list[Surveyed]) -> Settings | None:
    """None where most files are not JPEG: their faults are part of the measured grain."""
    found = [jpeg_quality(one.sources[at]) for one, survey in surveyed for at in survey.to_captures]
    qualities = [quality for quality in found if quality]
    if 2 * len(qualities) < len(found):
        return None
    low, high = np.percentile(qualities, [10, 90]).round().tolist()
    fineness = np.percentile([one.px_per_mm for one, _ in surveyed], [10, 90]).clip(0, 200).round(1)
    return {"quality": _range(low, high), "px_per_mm": _range(*fineness.tolist())}


def _range(low: float, high: float) -> float | list[float]:
    return low if low == high else [low, high]


def _survey(one: RealPrint) -> Survey | None:
    return survey_print(
        read_image(one.original), list(map(read_image, one.faces)), one.landmarks, one.height_mm
    )


def _measure(habits: Habits, item: Surveyed) -> PrintMeasures:
    one, survey = item
    captures = {at: read_image(one.faces[at]) for at in survey.to_captures}
    return measure_print(read_image(one.original), captures, survey, habits)


def _measure_simulated(
    rig: Rig, habits: Habits, count: int, item: tuple[int, Surveyed]
) -> list[Parameters]:
    number, (one, survey) = item
    seeds = range(number * count, (number + 1) * count)
    return measure_simulations(read_image(one.original), survey, rig, habits, seeds)


def _score_shifts(rig: Rig, item: tuple[int, Surveyed]) -> tuple[list[float], list[float]]:
    """For two real captures of a print, and for two simulated ones."""
    number, (one, survey) = item
    original = shrink_to(read_image(one.original), survey.longest_px)
    frames = list(survey.to_captures)
    real = [
        extract_template(read_image(one.faces[at]), one.landmarks[at])
        for at in (frames[0], frames[-1])
    ]
    made = [extract_template(simulate_picture(original, rig, (number, n)).pixels) for n in range(2)]
    reference = extract_template(original)

    def shifts(probes: list[Array | None]) -> list[float]:
        if reference is None:
            return []
        own = card_score(reference, reference[None])
        return [own - card_score(reference, probe[None]) for probe in probes if probe is not None]

    return shifts(real), shifts(made)
