"""A decoded picture, with the turn and the colour conversion that it still needs."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import TypeAlias

import cv2
import numpy as np
import PIL.Image
from PIL import ImageCms

from pcdata.imaging.geometry import shrink_to
from pcdata.model.arrays import Array, Homography, Image

Conversion: TypeAlias = Callable[[Image], Image]

# Code points of ITU-T H.273, and linear light in those primaries to linear sRGB.
_PQ, _HLG = 16, 18
_TO_SRGB_PRIMARIES = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0983]],
}
_BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]], np.float32)
_PAPER_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000  # ITU-R BT.2408
_KNEE = 0.6  # of paper white; brighter light is compressed rather than clipped
_STRIP_PIXELS = 1 << 18


def unchanged(pixels: Image) -> Image:
    return pixels


@lru_cache(maxsize=16)
def icc_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """From a Pillow mode to sRGB. As in a browser, a profile that is unusable is ignored."""
    if not profile:
        return None
    try:
        return ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
        )
    except (ImageCms.PyCMSError, OSError):
        return None


@lru_cache(maxsize=16)
def from_profile(profile: bytes | None) -> Conversion:
    transform = icc_transform(profile, "RGB")
    if transform is None:
        return unchanged

    def convert(pixels: Image) -> Image:
        return np.asarray(transform.apply(PIL.Image.fromarray(pixels)))

    probe = np.array([list(product((0, 24, 64, 128, 192, 255), repeat=3))], np.uint8)
    is_srgb = cv2.absdiff(convert(probe), probe).max() <= 2
    return unchanged if is_srgb else partial(_in_strips, convert)


@lru_cache(maxsize=16)
def from_code_points(primaries: int, transfer: int) -> Conversion:
    """HDR is tone-mapped. Other curves are shown as sRGB's, as phones and browsers do."""
    is_hdr = transfer in (_PQ, _HLG)
    if primaries not in _TO_SRGB_PRIMARIES and not is_hdr:
        return unchanged
    matrix = np.array(_TO_SRGB_PRIMARIES.get(primaries, np.eye(3)), np.float32)
    to_light = _light(np.linspace(0, 1, 256), transfer).astype(np.float32)
    to_codes = np.rint(255 * _srgb_encode(np.linspace(0, 1, 4096))).astype(np.uint8)

    def convert(pixels: Image) -> Image:
        light = cv2.LUT(pixels, to_light)
        if transfer == _HLG:
            gain = cv2.transform(light, _BT2020_LUMINANCE) ** 0.2
            light *= gain[..., None] * (_HLG_PEAK_NITS / _PAPER_WHITE_NITS)
        light = cv2.transform(light, matrix)
        light = _roll_off(light) if is_hdr else light
        return to_codes[(light.clip(0, 1) * 4095 + 0.5).astype(np.uint16)]

    return partial(_in_strips, convert)


def _in_strips(convert: Conversion, pixels: Image) -> Image:
    """So that a large photo needs no more memory than its result."""
    result = np.empty(pixels.shape, np.uint8)
    rows = max(1, _STRIP_PIXELS // max(1, pixels.shape[1]))
    for top in range(0, len(pixels) if pixels.size else 0, rows):
        result[top : top + rows] = convert(np.ascontiguousarray(pixels[top : top + rows]))
    return result


def _light(signal: Array, transfer: int) -> Array:
    if transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        return ratio ** (1 / 0.1593017578125) * 10_000 / _PAPER_WHITE_NITS
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _roll_off(light: Array) -> Array:
    excess = np.maximum(light - _KNEE, 0)
    return np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))


def _srgb_encode(light: Array) -> Array:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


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

    @cached_property
    def is_bilevel(self) -> bool:
        """Whether this is a scan with black and white alone, as an office copier makes of text."""
        step = max(1, max(self.pixels.shape) // 100)
        sample = self.pixels[::step, ::step]
        return bool(((sample > 2) & (sample < 253)).mean() < 0.002)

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
