"""Reading a Graphic Code from pixels, each costlier step only where the last has failed."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcdata.card.code.encode import Grid, checked, grid_of, repair, repair_load
from pcdata.imaging.filters import band_pass, blur
from pcdata.model.arrays import Array, Image
from pcdata.model.layout import CELL_DOTS, CodeField
from pcdata.model.terms import Rect

_SMOOTHING_DOTS = 5

_REACH = 2  # of the kernel, in dots
_PAD = 4
_PRIOR_VARIANCE = 0.17
_DAMPING = 0.3
PX_PER_DOT = 4
_MARGIN_DOTS = 3
_MARGIN = _MARGIN_DOTS * PX_PER_DOT
_INNER = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
_LINEAR = ((np.arange(256) / 255) ** 2.2).astype(np.float32)
_TURNS = 10
_LIKELY_LOAD, _MOST_LOAD = 0.85, 1.25  # error correction is the slowest step, above all in vain


def patch_place(field: CodeField) -> tuple[Rect, tuple[int, int]]:
    """Give the part of the card that `decode` wants, and at what size."""
    x, y, width, height = field.rect_mm
    columns, rows = (cells * CELL_DOTS for cells in field.cells)
    margin = _MARGIN_DOTS * width / columns
    size = columns * PX_PER_DOT + 2 * _MARGIN, rows * PX_PER_DOT + 2 * _MARGIN
    return (x - margin, y - margin, width + 2 * margin, height + 2 * margin), size


def decode(patch: Image, field: CodeField) -> bytes | None:
    """Read the message in a grey, rectified patch, if its check digits hold."""
    grid, size = grid_of(field), field.message_bytes
    long_shots = []
    for darkness, blur_dots in _attempts(patch, grid):
        equaliser = _Equaliser(darkness, grid, blur_dots)
        if (message := _settle(equaliser, size)) is not None:
            return message
        if (load := repair_load(equaliser.doubt, size)) > _LIKELY_LOAD:
            long_shots.append((load, equaliser))
        elif (message := repair(equaliser.symbols, equaliser.doubt, size)) is not None:
            return message
    load, equaliser = min(long_shots, key=lambda shot: shot[0], default=(np.inf, equaliser))
    return repair(equaliser.symbols, equaliser.doubt, size) if load < _MOST_LOAD else None


def _attempts(patch: Image, grid: Grid) -> Iterator[tuple[Array, tuple[float, float]]]:
    yield _darkness(patch), (0.45, 0.45)
    yield _darkness(_straightened(patch, grid.expected_dots)), (0.45, 0.45)
    for blur_dots in ((0.5, 0.8), (0.8, 0.5)):
        yield _darkness(patch), blur_dots


def _darkness(patch: Image) -> Array:
    light = cv2.LUT(patch[_INNER], _LINEAR)
    dots = _per_dot(light)
    return 1 - dots / max(float(dots.max()), 1e-3)


def _settle(equaliser: "_Equaliser", message_bytes: int) -> bytes | None:
    """Refine the decisions until they pass their check or stop improving."""
    last = np.inf
    for turn in range(_TURNS):
        equaliser.decide()
        if (message := checked(equaliser.symbols, message_bytes)) is not None:
            return message
        load = repair_load(equaliser.doubt, message_bytes)
        if turn >= 3 and load > 0.97 * last - 0.01:
            break
        last = load
        equaliser.refit()
    return None


def _straightened(patch: Image, expected_dots: Array) -> Image:
    """The patch with the edges between its dots moved back onto the grid.

    Edges recur at the pitch of the dots, so their phase gives the local shift, less whole dots.
    Those are settled by the parts of the picture that every card shares.
    """
    pixels = patch.astype(np.float32)
    shifts = [_shift(pixels, axis) for axis in (1, 0)]
    size = patch.shape[1::-1]
    where = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)))
    where += np.pad(np.dstack(shifts), ((_MARGIN, _MARGIN), (_MARGIN, _MARGIN), (0, 0)), "edge")
    moved = cv2.remap(patch, where, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    dots = _per_dot(moved)
    details = (band_pass(each.astype(np.float32), 0, 1.5) for each in (255 - dots, expected_dots))
    fit = cv2.matchTemplate(*details, cv2.TM_CCORR)
    x, y = np.array(cv2.minMaxLoc(fit)[3]) * PX_PER_DOT - _MARGIN
    return np.roll(moved, (-y, -x), (0, 1))


def _shift(pixels: Array, axis: int) -> Array:
    edges = (np.diff(pixels, axis=axis, append=0) ** 2)[_INNER].astype(np.float32)
    wave = np.exp(2j * np.pi * (np.arange(edges.shape[axis]) + 1) / PX_PER_DOT).astype(np.complex64)
    turned = (edges * np.expand_dims(wave, 1 - axis)).view(np.float32).reshape(*edges.shape, 2)
    coarse = _per_dot(turned)
    smooth = blur(coarse, _SMOOTHING_DOTS)
    field = smooth[..., 0] + 1j * smooth[..., 1]
    spine = np.unwrap(np.angle(field.sum(axis=0)))
    phase = spine + np.unwrap(np.angle(field * np.exp(-1j * spine)), axis=0)
    phase -= 2 * np.pi * np.round((phase - spine)[len(phase) // 2] / (2 * np.pi))
    phase -= 2 * np.pi * np.round(np.median(phase) / (2 * np.pi))
    return cv2.resize((phase * PX_PER_DOT / (2 * np.pi)).astype(np.float32), edges.shape[::-1])


def _per_dot(pixels: Array) -> Array:
    return cv2.resize(pixels, None, None, 1 / PX_PER_DOT, 1 / PX_PER_DOT, cv2.INTER_AREA)


class _Equaliser:
    """Takes turns at deciding each cell's pattern and at fitting the blur and the light."""

    def __init__(self, darkness: Array, grid: Grid, blur_dots: tuple[float, float]) -> None:
        """`darkness` has a value for each dot: 0 for paper, 1 for ink, under unknown light."""
        self._grid, self._seen = grid, darkness
        self._patterns = grid.dictionaries.reshape(-1, 9)
        self._dots = self._message = grid.expected_dots
        self._variance = self._message_variance = _PRIOR_VARIANCE
        self._kernel = np.outer(*(_gaussian(sigma) for sigma in blur_dots))
        self._observed, self._trust = self._level_light()
        self._noise = 0.01
        self.symbols = np.zeros(len(grid.carriers), int)
        self.doubt = np.ones(len(grid.carriers))

    def decide(self) -> None:
        """Update `symbols`, and `doubt`: each one's chance of being wrong."""
        estimate, variance = self._undo_blur()
        local = variance / np.maximum(self._grid.to_carriers(self._trust).mean(axis=1), 1e-3)
        chances = self._weigh_patterns(self._grid.to_carriers(estimate), local)
        best = chances.argmax(axis=1)
        self.symbols = best ^ self._grid.scrambler
        self.doubt = 1 - chances[np.arange(len(best)), best]
        means = chances @ self._grid.dictionaries
        self._dots = self._grid.to_dots(means[self._grid.is_dark, np.arange(len(best))])
        self._variance = float(
            np.clip((self._dots * (1 - self._dots)).mean(), 1e-3, 0.8 * variance)
        )
        extrinsic = 1 / (1 / self._variance - 1 / variance)
        message = extrinsic * (self._dots / self._variance - estimate / variance)
        self._message = _DAMPING * self._message + (1 - _DAMPING) * message
        self._message_variance = _DAMPING * self._message_variance + (1 - _DAMPING) * extrinsic

    def refit(self) -> None:
        side, inner = 2 * _REACH + 1, np.s_[_REACH:-_REACH, _REACH:-_REACH]
        weight = self._trust[inner].reshape(-1, 1)
        windows = sliding_window_view(self._dots, (side, side)).reshape(-1, side**2)
        inputs = np.hstack([windows, np.ones_like(weight)]) * weight
        ridge = np.eye(side**2 + 1) * 1e-3 * len(inputs)
        normal = inputs.T @ (self._observed[inner].reshape(-1, 1) * weight)
        kernel = np.linalg.solve(inputs.T @ inputs + ridge, normal)[:-1].reshape(side, side)
        if kernel.sum() > 0.2:
            self._kernel = (kernel / kernel.sum()).astype(np.float32)
        self._observed, self._trust = self._level_light()
        error = (self._observed - self._blurred(self._dots)) ** 2
        unexplained = np.average(error, weights=self._trust + 1e-6)
        doubt = self._variance * float((self._kernel**2).sum())
        self._noise = float(max(unexplained - 0.5 * doubt, 0.3 * unexplained, 1e-4))

    def _level_light(self) -> tuple[Array, Array]:
        """The picture on the scale of the dots, and how far each dot's value can be trusted."""
        predicted = self._blurred(self._dots)
        # Shadow scales the light that comes back, so it divides out.
        light = _near(1 - self._seen, 2.5) / (_near(1.05 - predicted, 2.5) + 1e-3)
        seen = 1.05 - (1 - self._seen) / (light + 1e-4)
        detail, expected = seen - _near(seen, 2.5), predicted - _near(predicted, 2.5)
        wanted = _near(expected**2, 4) + self._variance * 0.8 * float((self._kernel**2).sum())
        gain = np.sqrt(_near(detail**2, 4) / wanted)
        usual = max(float(np.percentile(gain[::4, ::4], 70)), 1e-3)
        observed = _near(predicted, 2.5) + detail / np.clip(gain, 0.4 * usual, None)
        trust = np.clip((gain / usual - 0.25) / 0.3, 0, 1)
        if self._variance < _PRIOR_VARIANCE:
            error = _near((observed - predicted) ** 2, 1.5)
            trust *= np.minimum(1, 2.5 * float(np.median(error[::4, ::4])) / (error + 1e-6))
        return observed, trust.astype(np.float32)

    def _undo_blur(self) -> tuple[Array, float]:
        """What the picture says of each dot, beyond what the patterns have said, and how surely."""
        residual = np.pad(
            (self._observed - self._blurred(self._message)) * np.sqrt(self._trust), _PAD
        )
        kernel = np.zeros_like(residual)
        kernel[: 2 * _REACH + 1, : 2 * _REACH + 1] = self._kernel[::-1, ::-1]
        response = np.fft.rfft2(np.roll(kernel, (-_REACH, -_REACH), (0, 1)))
        power = abs(response) ** 2
        spread = power * self._message_variance + self._noise
        reach = float((power / spread).mean())
        step = np.fft.irfft2(np.fft.rfft2(residual) * response.conj() / spread, residual.shape)
        estimate = self._message + step[_PAD:-_PAD, _PAD:-_PAD] / reach
        return estimate, max(1 / reach - self._message_variance, 0.01)

    def _weigh_patterns(self, cells: Array, variance: Array) -> Array:
        fits = cells @ self._patterns.T - self._patterns.sum(axis=1) / 2
        own = fits.reshape(len(cells), 2, -1)[np.arange(len(cells)), self._grid.is_dark]
        chances = np.exp(
            np.maximum((own - own.max(axis=1, keepdims=True)) / variance[:, None], -30)
        )
        return (chances / chances.sum(axis=1, keepdims=True)).astype(np.float32)

    def _blurred(self, dots: Array) -> Array:
        return cv2.filter2D(dots, -1, self._kernel, borderType=cv2.BORDER_CONSTANT)


def _gaussian(sigma: float) -> Array:
    return cv2.getGaussianKernel(2 * _REACH + 1, sigma, cv2.CV_32F).ravel()


def _near(values: Array, sigma: float) -> Array:
    side = 2 * round(2 * sigma) + 1
    return cv2.GaussianBlur(values, (side, side), sigma)
