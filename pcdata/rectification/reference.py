"""Finding any flat reference in a photo, or saying that it is not there."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.imaging.formats import read_camera
from pcdata.imaging.geometry import Warper, area, grey, outline_of, project
from pcdata.imaging.simulated_files import is_simulated
from pcdata.model.arrays import Image
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.sample import Matrix
from pcdata.model.terms import Corners
from pcdata.rectification.align import Alignment
from pcdata.rectification.features import (
    CONVINCING_AGREEMENT,
    MIN_AGREEMENT,
    FeatureFinder,
    align_picture,
)
from pcdata.store.files import write_atomic

_CANDIDATES = 4
_MAX_DOUBT = 0.003
_ENCODERS: dict[str, Callable[..., bytes]] = {
    ".png": png_bytes,
    ".jpg": jpeg_bytes,
    ".jpeg": jpeg_bytes,
}


class Rectified(Frozen):
    corners: Corners | None = None
    """The reference's top left, top right, bottom right and bottom left in the upright photo."""
    reference_to_photo: Matrix | None = None
    mirrored: bool = False
    agreement: float | None = None
    """The share of the reference's distinctive places in view that look alike in the photo."""
    reference_features: int
    """Under about 40, the reference is too plain to be found reliably."""
    out: str | None = None


def rectify(photo: str | Path, reference: str | Path, out: str | Path | None = None) -> Rectified:
    """Find a flat reference, such as a poster or a document, in a photo.

    Args:
        photo: A picture that may show the reference, turned, tilted or mirrored.
        reference: A picture of the thing to find, head-on.
        out: A .png or .jpg file for the photo as seen straight on, at the reference's size.

    Returns:
        The reference's corners in the photo's pixels. They are None if it is not there.

    Example:
        >>> pcdata.rectify("wall.jpg", "poster.png", out="flat.png").corners
    """
    if out is not None:
        _check_out(Path(out), Path(photo), Path(reference))
    pattern, pixels = grey(read_image(Path(reference))), read_image(Path(photo))
    finder = FeatureFinder(pattern)
    found = locate(finder, pattern, grey(pixels))
    if found is None:
        return Rectified(reference_features=finder.feature_count)
    if out is not None:
        straight = Warper(pixels).warp(found.to_photo, pattern.shape[::-1], cubic=True)
        simulated = is_simulated(Path(photo), Path(photo).name, read_camera(Path(photo)))
        write_atomic(Path(out), _ENCODERS[Path(out).suffix.lower()](straight, simulated=simulated))
    corners = project(found.to_photo, outline_of(pattern))
    return Rectified(
        corners=corners.round(2).tolist(),
        reference_to_photo=found.to_photo.tolist(),
        mirrored=area(corners) < 0,
        agreement=round(found.support, 3),
        reference_features=finder.feature_count,
        out=None if out is None else str(out),
    )


def locate(finder: FeatureFinder, reference: Image, photo: Image) -> Alignment | None:
    """Find the copy whose pixels agree best, if they leave no doubt of it or of its corners."""
    best, warper, whole = None, Warper(photo), np.ones_like(reference)
    for copies in finder.searches(photo):
        aligned = (
            align_picture(warper, photo.shape[::-1], copy.to_photo, reference, whole)
            for copy in copies[:_CANDIDATES]
        )
        sure = (one for one in aligned if one.support >= MIN_AGREEMENT and one.doubt <= _MAX_DOUBT)
        if (best := next(sure, None)) and best.support >= CONVINCING_AGREEMENT:
            break
    return best


def _check_out(out: Path, *inputs: Path) -> None:
    if out.suffix.lower() not in _ENCODERS:
        raise PcdataError(f"{out} has an ending that pcdata cannot write. Use .png or .jpg.")
    if out.resolve() in [path.resolve() for path in inputs]:
        raise PcdataError(f"{out} is one of the inputs. Choose another name for --out.")
