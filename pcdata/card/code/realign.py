"""Following the grid of dots over bent paper, with no knowledge of what the dots say."""

import cv2
import numpy as np

from pcdata.model.arrays import Array, Image

_SMOOTHING_DOTS = 5


def straightened(patch: Image, px_per_dot: int, margin: int, expected_dots: Array) -> Image:
    """The patch with the edges between its dots moved back onto the grid.

    Edges recur at the pitch of the dots, so their phase gives the local shift, less whole dots.
    Those are settled by the parts of the picture that every card shares.
    """
    pixels = patch.astype(np.float32)
    rows, columns = expected_dots.shape
    inner = np.s_[margin : margin + rows * px_per_dot, margin : margin + columns * px_per_dot]
    shifts = [_shift(pixels, axis, px_per_dot, inner) for axis in (1, 0)]
    size = patch.shape[1::-1]
    where = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)))
    where += np.pad(np.dstack(shifts), ((margin, margin), (margin, margin), (0, 0)), "edge")
    moved = cv2.remap(patch, where, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    dots = cv2.resize(moved, None, None, 1 / px_per_dot, 1 / px_per_dot, cv2.INTER_AREA)
    fit = cv2.matchTemplate(_detail(255 - dots), _detail(expected_dots), cv2.TM_CCORR)
    x, y = np.array(cv2.minMaxLoc(fit)[3]) * px_per_dot - margin
    return np.roll(moved, (-y, -x), (0, 1))


def _shift(pixels: Array, axis: int, px_per_dot: int, inner: tuple[slice, slice]) -> Array:
    edges = (np.diff(pixels, axis=axis, append=0) ** 2)[inner].astype(np.float32)
    wave = np.exp(2j * np.pi * (np.arange(edges.shape[axis]) + 1) / px_per_dot).astype(np.complex64)
    turned = (edges * np.expand_dims(wave, 1 - axis)).view(np.float32).reshape(*edges.shape, 2)
    coarse = cv2.resize(turned, None, None, 1 / px_per_dot, 1 / px_per_dot, cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(coarse, (0, 0), _SMOOTHING_DOTS)
    field = smooth[..., 0] + 1j * smooth[..., 1]
    spine = np.unwrap(np.angle(field.sum(axis=0)))
    phase = spine + np.unwrap(np.angle(field * np.exp(-1j * spine)), axis=0)
    phase -= 2 * np.pi * np.round((phase - spine)[len(phase) // 2] / (2 * np.pi))
    phase -= 2 * np.pi * np.round(np.median(phase) / (2 * np.pi))
    return cv2.resize((phase * px_per_dot / (2 * np.pi)).astype(np.float32), edges.shape[::-1])


def _detail(dots: Array) -> Array:
    values = dots.astype(np.float32)
    return values - cv2.GaussianBlur(values, (0, 0), 1.5)
