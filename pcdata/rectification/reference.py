"""Finding any flat reference in a photo, or saying that it is not there."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.imaging.formats import read_camera
from pcdata.imaging.geometry import area, grey, outline_of, project
from pcdata.imaging.simulated_files import is_simulated
from pcdata.model.arrays import Homography, Image
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.sample import Matrix
from pcdata.model.terms import Corners
from pcdata.rectification.features import (
    CONVINCING_AGREEMENT,
    MIN_AGREEMENT,
    Alignment,
    FeatureFinder,
    align,
    shrunk,
)
from pcdata.store.files import write_atomic

_CANDIDATES = 4
_MIN_PLACES = 20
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
    """Find the reference in the photo. With `out`, save the photo as seen straight on."""
    if out is not None:
        _check_out(Path(out), Path(photo), Path(reference))
    pattern, pixels = grey(read_image(Path(reference))), read_image(Path(photo))
    finder = FeatureFinder(pattern)
    found = locate(finder, pattern, grey(pixels))
    if found is None:
        return Rectified(reference_features=finder.feature_count)
    if out is not None:
        straight = _straighten(pixels, found.reference_to_photo, pattern)
        simulated = is_simulated(Path(photo), Path(photo).name, read_camera(Path(photo)))
        write_atomic(Path(out), _ENCODERS[Path(out).suffix.lower()](straight, simulated=simulated))
    corners = project(found.reference_to_photo, outline_of(pattern))
    return Rectified(
        corners=corners.round(2).tolist(),
        reference_to_photo=found.reference_to_photo.tolist(),
        mirrored=area(corners) < 0,
        agreement=round(found.agreement, 3),
        reference_features=finder.feature_count,
        out=None if out is None else str(out),
    )


def locate(finder: FeatureFinder, reference: Image, photo: Image) -> Alignment | None:
    """The copy whose pixels agree best, if they leave no doubt of it or of its corners."""
    best = None
    for copies in finder.searches(photo):
        aligned = (
            align(reference, photo, copy.reference_to_photo) for copy in copies[:_CANDIDATES]
        )
        best = next((found for found in aligned if found and _is_sure(found)), None)
        if best and best.agreement >= CONVINCING_AGREEMENT:
            break
    return best


def _is_sure(found: Alignment) -> bool:
    is_alike = found.agreement >= MIN_AGREEMENT and found.places >= _MIN_PLACES
    return is_alike and found.doubt <= _MAX_DOUBT


def _check_out(out: Path, *inputs: Path) -> None:
    if out.suffix.lower() not in _ENCODERS:
        raise PcdataError(f"{out} has an ending that pcdata cannot write. Use .png or .jpg.")
    if out.resolve() in [path.resolve() for path in inputs]:
        raise PcdataError(f"{out} is one of the inputs. Choose another name for --out.")


def _straighten(photo: Image, reference_to_photo: Homography, reference: Image) -> Image:
    excess = np.sqrt(abs(area(project(reference_to_photo, outline_of(reference)))) / reference.size)
    small, to_small = shrunk(photo, round(max(photo.shape) / max(1, excess)))
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(
        small, to_small @ reference_to_photo, reference.shape[::-1], None, flags
    )
