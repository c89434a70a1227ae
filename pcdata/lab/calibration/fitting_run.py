"""Fitting one rig: the passes over the prints, each on the workers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import cv2
import numpy as np

from pcdata.imaging.decode import read_image
from pcdata.imaging.geometry import shrink_to
from pcdata.lab.calibration.real_prints import RealPrint, jpeg_quality
from pcdata.lab.calibration.sheet import Tile, draw_sheet
from pcdata.model.arrays import Image
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, track
from pcdata.simulation.fitting.draft import first_draft, habits_of, with_leaks
from pcdata.simulation.fitting.measure import Habits, Parameters
from pcdata.simulation.fitting.prints import (
    PrintMeasures,
    Survey,
    measure_print,
    measure_simulations,
    survey_print,
)
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.rig import Rig, Settings
from pcdata.workers import map_in_order

Item = TypeVar("Item")
Result = TypeVar("Result")
Surveyed = tuple[RealPrint, Survey]

MIN_PRINTS, MIN_CAPTURES = 5, 20
_CORRECTIONS = 2
_SIMULATIONS = 10  # of one print, in one correction
_SHEET_PRINTS = 6


class TooFewCaptures(PcdataError):
    """There is not enough to tell a spread from."""


@dataclass(frozen=True)
class Fit:
    rig: Rig
    surveyed: list[Surveyed]

    @property
    def captures(self) -> int:
        return sum(len(survey.to_captures) for _, survey in self.surveyed)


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
    few = [(one, survey.thinned(3)) for one, survey in surveyed]
    habits = with_leaks(habits, on_workers(partial(_measure, habits), few, "Measuring colour"))
    measures = on_workers(partial(_measure, habits), surveyed, "Measuring prints")
    draft = first_draft(usable, measures, habits, _compression(surveyed))
    for round_number in range(1, _CORRECTIONS + 1):
        check = partial(_measure_simulated, draft.rig(), habits)
        task = f"Checking the rig, round {round_number}"
        simulated = on_workers(check, list(enumerate(surveyed)), task)
        draft = draft.corrected([frame for frames in simulated for frame in frames])
    return Fit(draft.rig(), surveyed)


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
    px_per_mm = round(float(np.median([one.px_per_mm for one, _ in surveyed])), 1)
    return {"quality": low if low == high else [low, high], "px_per_mm": min(px_per_mm, 200)}


def _survey(one: RealPrint) -> Survey | None:
    return survey_print(*one.pictures(), one.height_mm)


def _measure(habits: Habits, item: Surveyed) -> PrintMeasures:
    return measure_print(*item[0].pictures(), item[1], habits)


def _measure_simulated(rig: Rig, habits: Habits, item: tuple[int, Surveyed]) -> list[Parameters]:
    number, (one, survey) = item
    seeds = range(number * _SIMULATIONS, (number + 1) * _SIMULATIONS)
    return measure_simulations(read_image(one.original), survey, rig, habits, seeds)
