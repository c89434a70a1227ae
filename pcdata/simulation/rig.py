"""A rig: the printer, paper, light and camera that a simulation stands for."""

from collections.abc import Callable, Collection
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import yaml
from pydantic import BaseModel, Field, create_model, model_validator

from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.events import Presentation
from pcdata.model.package_data import DEFAULT_RIG, preset_names, shipped_folder
from pcdata.model.settings_file import read_settings, validate_settings
from pcdata.simulation.pose import Pose
from pcdata.simulation.stage import Within
from pcdata.simulation.stages.registry import CAPTURE_STAGES, PRINT_STAGES

MOST_CAUSES = 100
_DEEPEST = 5
LEVEL_SCORES = (-2.4, -1.2, 0, 1.2, 2.4)  # the normal scores that a list of five levels stands for

Settings: TypeAlias = dict[str, Any]
Loadings: TypeAlias = Annotated[
    tuple[Annotated[float, Within(-1, 1)], ...], Field(max_length=MOST_CAUSES)
]


class Link(Frozen):
    """A parameter's correlations with hidden causes, which other parameters share."""

    print: Loadings = ()
    """With each cause that is drawn once for a print."""
    frame: Loadings = ()
    """With each cause that is drawn for every frame."""


class Rig(Frozen):
    """Each parameter is a number, a uniform range `[low, high]`, or five rising levels: its 1st,
    12th, 50th, 88th and 99th percentile. A stage that is not named is skipped."""

    description: str = ""
    basis: Literal["fitted", "literature", "custom"] = "custom"
    """Whether the values were fitted to real captures or set from published models."""
    source: str = ""
    """What they were fitted to, or taken from."""
    picture_mm: Annotated[float, Within(5, 1000)] = 45
    """The long side at which a loose picture is printed. Cards have their own size."""
    print: dict[str, Settings] = Field(default_factory=dict)
    """The stages that happen once to a print, with their parameters."""
    capture: dict[str, Settings] = Field(default_factory=dict)
    """The stages that happen in every frame."""
    pose: Settings | None = Field(default_factory=dict)
    """The framing of whole photos; null for a rig that takes none."""
    links: dict[str, Link] = Field(default_factory=dict)
    """Which parameters vary together, by keys such as `capture.defocus.sigma_mm`."""

    @property
    def presentation(self) -> Presentation:
        """What its captures are of: the print itself, a screen or a copy."""
        if "display" in self.print:
            return "screen"
        return "grey-copy" if "photocopy" in self.print else "direct"

    def settings(self, choose: Callable[[str, list[float]], float]) -> Settings:
        """The three sections, with each range replaced by `choose(key, range)`."""
        sections = {"print": self.print, "capture": self.capture, "pose": self.pose}
        return {name: _chosen((name,), section, choose) for name, section in sections.items()}

    def only(self, stages: Collection[str]) -> "Rig":
        """This rig with none but the named stages."""
        present = [*self.print, *self.capture]
        for name in set(stages) - set(present):
            raise PcdataError(f"The rig has no stage '{name}'. Choose among: {', '.join(present)}.")
        kept = {
            "print": {name: values for name, values in self.print.items() if name in stages},
            "capture": {name: values for name, values in self.capture.items() if name in stages},
            "links": {key: link for key, link in self.links.items() if key.split(".")[1] in stages},
        }
        return self.model_copy(update=kept)

    def at_size(self, picture_mm: float | None) -> "Rig":
        if picture_mm is None:
            return self
        return validate_settings(dict(self) | {"picture_mm": picture_mm}, Rig, "The printed size")

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        varying: dict[str, list[float]] = {}
        lowest = self.settings(lambda key, levels: varying.setdefault(key, levels)[0])
        try:
            for extreme in (lowest, self.settings(lambda _, levels: levels[-1])):
                validate_settings(extreme, _sections_model(), "")
        except PcdataError as error:
            raise ValueError(str(error).strip(":. ")) from error
        for key in self.links.keys() - varying.keys():
            raise ValueError(f"'links.{key}' names no range (allowed: {', '.join(varying)})")
        return self


def rig_name(rig: str | Path | Rig) -> str:
    return "rig" if isinstance(rig, Rig) else Path(rig).stem


def load_rig(name_or_path: str | Path | Rig = DEFAULT_RIG) -> Rig:
    """The preset of this name, or the rig in this file."""
    if isinstance(name_or_path, Rig):
        return name_or_path
    if str(name_or_path) in preset_names():
        return read_settings(shipped_folder("capture_rigs") / f"{name_or_path}.yaml", Rig)
    if not Path(name_or_path).is_file():
        raise PcdataError(
            f"There is no rig '{name_or_path}'. "
            f"Give the path of a rig file, or one of: {', '.join(preset_names())}."
        )
    return read_settings(Path(name_or_path), Rig)


def _chosen(path: tuple[Any, ...], value: Any, choose: Callable[[str, list[float]], float]) -> Any:
    key = ".".join(map(str, path))
    if len(path) > _DEEPEST:
        raise ValueError(f"'{key}' is nested too deeply; give a number or [low, high]")
    if isinstance(value, dict):
        return {name: _chosen((*path, name), inner, choose) for name, inner in value.items()}
    if not isinstance(value, list):
        return value
    numbers = len(value) in (2, len(LEVEL_SCORES)) and all(type(v) in (int, float) for v in value)
    if not numbers or not all(low <= high for low, high in pairwise(value)):
        raise ValueError(f"'{key}' must be a number, [low, high], or five rising levels")
    return choose(key, value)


@cache
def _sections_model() -> type[BaseModel]:
    def section(name: str, stages: dict[str, Any]) -> type[BaseModel]:
        fields: dict[str, Any] = {key: (stage, None) for key, stage in stages.items()}
        return create_model(name, __base__=Frozen, **fields)

    phases = {"print": PRINT_STAGES, "capture": CAPTURE_STAGES}
    sections = {name: section(name, stages) for name, stages in phases.items()}
    return section("sections", sections | {"pose": Pose | None})


_NOTES = {
    "picture_mm": "The long side at which a loose picture is printed.",
    "capture": "Five levels are a parameter's 1st, 12th, 50th, 88th and 99th percentile.\n"
    "# Numbers as keys are spatial frequencies, in cycles per millimetre.",
    "pose": "The framing of whole photos.",
    "links": "Which parameters vary together: each one's correlation with hidden causes\n"
    "# that are drawn once for a print, and with others that are drawn for every frame.",
}


def rig_text(rig: Rig) -> str:
    values = rig.model_dump(exclude={"links"})
    parts = [_part(key, _yaml({key: value})) for key, value in values.items()]
    if rig.links:
        lines = (
            f"  {key}: {{print: {list(link.print)}, frame: {list(link.frame)}}}\n"
            for key, link in rig.links.items()
        )
        parts.append(_part("links", "links:\n" + "".join(lines)))
    return "".join(parts)


def _part(key: str, text: str) -> str:
    return f"\n# {_NOTES[key]}\n{text}" if key in _NOTES else text


def _yaml(values: dict[str, object]) -> str:
    nested = any(isinstance(value, dict) for value in values.values())
    style = None if nested else False  # None puts the innermost lists on one line
    return yaml.safe_dump(
        values, sort_keys=False, default_flow_style=style, width=100, allow_unicode=True
    )
