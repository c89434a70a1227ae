"""The `rigs` and `preview` verbs: which rigs there are, and what one looks like."""

from pathlib import Path

import numpy as np

from pcdata.card.design.drawing import INK, PAPER, draw_text, region
from pcdata.imaging.decode import read_image
from pcdata.imaging.geometry import shrink_to, size_at
from pcdata.lab.calibration.sheet import Tile, draw_sheet, save_sheet
from pcdata.model.arrays import Image
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.layout import ARTWORK_PX_PER_MM
from pcdata.model.package_data import DEFAULT_RIG, preset_names
from pcdata.simulation.photo import simulate_photo
from pcdata.simulation.picture import simulate_picture
from pcdata.simulation.portraits import draw_portrait
from pcdata.simulation.rig import Rig, load_rig, rig_name

_VERSIONS = 4
_FACES = (2, 4, 11)
_CARD_MM = (85.6, 54.0)
_LARGEST_PX = 1500


class Preset(Frozen):
    name: str
    basis: str
    description: str
    source: str


class Presets(Frozen):
    rigs: tuple[Preset, ...]


class Preview(Frozen):
    sheet: Path
    rig: str


def rigs() -> Presets:
    """List the rigs that come with pcdata.

    Example:
        >>> names = [rig.name for rig in pcdata.rigs().rigs]
    """
    told = set(Preset.model_fields)
    found = (Preset(name=n, **load_rig(n).model_dump(include=told)) for n in preset_names())
    return Presets(rigs=tuple(found))


def preview(
    rig: str | Path | Rig = DEFAULT_RIG,
    out: str | Path | None = None,
    *,
    picture: str | Path | None = None,
    seed: int = 0,
) -> Preview:
    """Write a sheet that shows what a rig does.

    Args:
        rig: A preset's name, a rig file or a rig.
        out: A JPEG or PNG file; by default `RIG-preview.jpg`.
        picture: Your own picture, in place of drawn faces.
        seed: The same seed gives the same sheet.

    Example:
        >>> sheet = pcdata.preview("photocopy").sheet
    """
    loaded, path = load_rig(rig), Path(out or f"{rig_name(rig)}-preview.jpg")
    if picture and path.resolve() == Path(picture).resolve():
        raise PcdataError(f"The sheet would overwrite {picture}. Give --out another name.")
    if picture:
        pictures = [shrink_to(read_image(Path(picture)), _LARGEST_PX)] * len(_FACES)
    else:
        pictures = [draw_portrait(face) for face in _FACES]
    rows = [preview_row(image, loaded, (seed, row)) for row, image in enumerate(pictures)]
    save_sheet(path, draw_sheet(rows, 300))
    return Preview(sheet=path, rig=rig_name(rig))


def preview_row(
    picture: Image, rig: Rig, seed: tuple[int, ...], versions: int = _VERSIONS
) -> list[Tile]:
    """The picture, some simulated versions, the middle of the last enlarged, and a whole photo."""
    simulated = [simulate_picture(picture, rig, (*seed, n)).pixels for n in range(versions)]
    height, width = picture.shape[:2]
    middle = simulated[-1][height * 3 // 10 : -(-height * 11 // 20), width // 4 : -(-width // 2)]
    row = [("original", picture), *(("simulated", version) for version in simulated)]
    row.append(("enlarged", middle))
    if rig.pose is not None:
        row.append(("whole photo", simulate_photo(_card(picture), _CARD_MM, rig, seed).pixels))
    return row


def _card(picture: Image) -> Image:
    artwork = np.full((*size_at(_CARD_MM, ARTWORK_PX_PER_MM)[::-1], 3), PAPER, np.uint8)
    place = region(artwork, (4, 4.5, 36, 45))
    portrait = shrink_to(picture, place.shape[0])[:, : place.shape[1]]
    place[: portrait.shape[0], : portrait.shape[1]] = portrait
    draw_text(artwork, (43, 20, 39, 12), "SPECIMEN", colour=INK)
    return artwork
