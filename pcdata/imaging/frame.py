"""A decoded picture, with the turn and the colour conversion that it still needs."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from pcdata.imaging.colour import Conversion, unchanged
from pcdata.imaging.geometry import shrink_to
from pcdata.model.arrays import Homography, Image

# For each EXIF orientation: upright (x, y) from stored (x, y), before the shift into view.
ORIENTATIONS = {
    1: ((1, 0), (0, 1)),
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, -1), (1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, 1), (-1, 0)),
}
_FLIP_CODES = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # cv2.flip's, after any transposition


@dataclass(frozen=True, eq=False)
class Frame:
    number: int | None
    """None for a single still; a page from 1; a video frame from 0."""
    pixels: Image
    """RGB as stored: perhaps neither upright nor sRGB."""
    orientation: int = 1
    to_srgb: Conversion = unchanged
    """Converts any RGB patch that was cut or warped from `pixels`."""

    @property
    def size(self) -> tuple[int, int]:
        """Upright width and height."""
        height, width = self.pixels.shape[:2]
        return (height, width) if self.orientation > 4 else (width, height)

    @property
    def to_upright(self) -> Homography:
        """From coordinates in `pixels` to upright ones. It may mirror."""
        matrix = np.eye(3)
        matrix[:2, :2] = ORIENTATIONS[self.orientation]
        matrix[:2, 2] = np.where(matrix[:2, :2].sum(axis=1) < 0, np.subtract(self.size, 1), 0)
        return matrix

    def upright(self) -> Image:
        """The whole picture, upright and in sRGB."""
        image = self.to_srgb(self.pixels)
        if self.orientation > 4:
            image = cv2.transpose(image)
        if self.orientation in _FLIP_CODES:
            spare = None if image is self.pixels else image
            image = cv2.flip(image, _FLIP_CODES[self.orientation], spare)
        return np.require(image, requirements=["C_CONTIGUOUS", "WRITEABLE"])

    def preview(self, longest: int) -> Image:
        """Upright sRGB pixels with no side longer than `longest`."""
        return replace(self, pixels=shrink_to(self.pixels, longest)).upright()

    def with_picture(self, upright: Image) -> "Frame":
        """Other sRGB pixels, stored the same way up, so that resampling them rounds alike."""
        back = {6: 8, 8: 6}.get(self.orientation, self.orientation)
        return Frame(self.number, Frame(None, upright, back).upright(), self.orientation)
