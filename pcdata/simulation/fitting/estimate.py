"""From the measurements of many captures to a rig."""

from dataclasses import dataclass, replace
from typing import Any, Self, get_args, get_origin, get_type_hints

import numpy as np
from scipy import stats

from pcdata.model.arrays import Array
from pcdata.simulation.fitting.colour import fit_colour_mixing
from pcdata.simulation.fitting.frequencies import DETAIL_KNOTS, find_waves
from pcdata.simulation.fitting.measure import Habits, Parameters, Path
from pcdata.simulation.fitting.prints import PrintMeasures, Survey
from pcdata.simulation.rig import LEVEL_SCORES, Link, Rig, Settings, load_rig
from pcdata.simulation.stage import Within
from pcdata.simulation.stages.detail import LEAKS
from pcdata.simulation.stages.grain import Grain
from pcdata.simulation.stages.registry import CAPTURE_STAGES

_STEADY_GAIN = 0.012  # a gain that varies less than this is written as one number
_DIGITS = {"grain": 2, "ripples": 4}


def habits_of(surveys: list[Survey]) -> Habits:
    growth = np.median([survey.noise_growth for survey in surveys], axis=0).round(2)
    in_shadows, at_edges = growth.clip((-5, -1), (5, 1)).tolist()
    return Habits(
        fit_colour_mixing(np.mean([survey.colour_moments for survey in surveys], axis=0)),
        tuple(find_waves([survey.prominence for survey in surveys])),
        Grain(in_shadows=in_shadows, at_edges=at_edges),
        _leaks([frame for survey in surveys for frame in survey.frames]),
    )


def _leaks(frames: list[Parameters]) -> dict[str, dict[float, float]]:
    """How colour leaks into other channels. One capture has too little colour to tell."""

    def usual(*path: Any) -> float:
        return round(float(np.median([frame[path] for frame in frames]).clip(-1, 1)), 3) + 0.0

    names = (name for name in LEAKS if not name.startswith("lightness"))
    return {name: {k: usual("detail", "leaks", name, k) for k in DETAIL_KNOTS} for name in names}


@dataclass(frozen=True)
class RigEstimate:
    """A rig whose levels can still be corrected."""

    constants: Rig
    paths: list[Path]
    real: Array
    """The measured value of each of `paths`, a row for each real capture."""
    levels: Array
    links: dict[Path, Link]
    """For the parameters that vary."""

    def rig(self) -> Rig:
        rig = self.constants.model_dump()
        for path, levels in zip(self.paths, self.levels, strict=True):
            allowed = _limits(path)
            values = (
                levels.clip(allowed.low, allowed.high).round(_DIGITS.get(path[0], 3)) + 0.0
            ).tolist()
            section = rig["capture"]
            for step in path[:-1]:
                section = section.setdefault(step, {})
            section[path[-1]] = values if path in self.links else values[2]
        rig["capture"] = {n: rig["capture"][n] for n in CAPTURE_STAGES if n in rig["capture"]}
        rig["links"] = {".".join(map(str, ("capture", *p))): link for p, link in self.links.items()}
        return Rig.model_validate(rig)

    def corrected(self, simulated: list[Parameters]) -> Self:
        """Move and scale the levels so that this rig's captures measure as the real ones do.

        Resampling, rounding and the measuring itself all add to what the rig asks for.
        """
        columns = [index for index, path in enumerate(self.paths) if path in simulated[0]]
        seen = np.array([[row[self.paths[index]] for index in columns] for row in simulated])
        real, levels = self.real[:, columns], self.levels.copy()
        shift = real.mean(axis=0) - seen.mean(axis=0)
        scale = (real.std(axis=0) / (seen.std(axis=0) + 1e-9)).clip(0.6, 1.5)
        middle = levels[columns, 2:3]
        levels[columns] = middle + shift[:, None] + (levels[columns] - middle) * scale[:, None]
        return replace(self, levels=levels)


def first_estimate(
    surveys: list[Survey], prints: list[PrintMeasures], habits: Habits, compression: Settings | None
) -> RigEstimate:
    paths = sorted(prints[0].frames[0], key=lambda path: list(CAPTURE_STAGES).index(path[0]))
    real = np.array([[frame[path] for path in paths] for one in prints for frame in one.frames])
    numbers = np.repeat(np.arange(len(prints)), [len(one.frames) for one in prints])
    varying = [index for index, path in enumerate(paths) if _varies(path, real[:, index])]
    links = zip(varying, links_of(real[:, varying], numbers), strict=True)
    constants = _constants(surveys, prints, habits, compression)
    return RigEstimate(
        constants, paths, real, levels_of(real), {paths[i]: link for i, link in links}
    )


def _varies(path: Path, values: Array) -> bool:
    return bool(values.std() > (_STEADY_GAIN if path[0] == "detail" else 1e-6))


def _constants(
    surveys: list[Survey], prints: list[PrintMeasures], habits: Habits, compression: Settings | None
) -> Rig:
    shares = [one.fixed_grain for one in prints if one.fixed_grain is not None]
    fixed = round(float(np.clip(np.median(shares), 0, 1)), 2) if shares else 0
    capture = {"grain": habits.grain.model_dump(exclude_unset=True) | {"fixed": fixed}}
    capture["detail"] = {"leaks": habits.leaks}
    if habits.waves:
        capture["ripples"] = {
            "waves": {
                f"wave_{number}": {"cycles_per_mm": frequency, "angle_deg": angle}
                for number, (frequency, angle) in enumerate(habits.waves, 1)
            }
        }
    picture_mm = np.median([survey.longest_px / survey.px_per_mm for survey in surveys])
    return Rig(
        basis="fitted",
        picture_mm=round(float(np.clip(picture_mm, 5, 1000)), 1),
        print={"colour_mixing": habits.mixing.model_dump()},
        capture=capture | ({"compression": compression} if compression else {}),
        pose=load_rig().pose,  # rectified portraits say nothing about the framing
    )


def _limits(path: Path) -> Within:
    hint: Any = CAPTURE_STAGES[path[0]]
    for step in path[1:]:
        is_table = get_origin(hint) is dict
        hint = get_args(hint)[1] if is_table else get_type_hints(hint, include_extras=True)[step]
    return get_args(hint)[1]


_MOST_CAUSES = 16
_WEAKEST_CAUSE = 0.15  # in units of one parameter's variance


def levels_of(table: Array) -> Array:
    """For each column, the five levels that a rig gives a parameter."""
    return np.quantile(table, stats.norm.cdf(LEVEL_SCORES), axis=0).T


def links_of(table: Array, prints: Array) -> list[Link]:
    """A Gaussian copula of the columns, split as in a one-way analysis of variance.

    `prints` numbers each row's print, from 0.
    """
    scores = stats.norm.ppf((stats.rankdata(table, axis=0) - 0.5) / len(table))
    scores = (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 1e-9)
    count = prints.max() + 1
    means = np.array([scores[prints == number].mean(axis=0) for number in range(count)])
    apart = scores - means[prints]
    within = apart.T @ apart / max(len(table) - count, 1)
    between = scores.T @ scores / len(table) - within
    return [
        Link(print=tuple(of_print), frame=tuple(of_frame))
        for of_print, of_frame in zip(_loadings(between), _loadings(within), strict=True)
    ]


def _loadings(covariance: Array) -> list[list[float]]:
    variances, directions = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > _WEAKEST_CAUSE)[::-1][:_MOST_CAUSES]
    loadings = directions[:, kept] * np.sqrt(variances[kept])
    return (loadings.clip(-1, 1).round(2) + 0.0).tolist()  # adding zero turns -0.0 into 0.0
