"""Soft decisions on blurred cells.

The picture is modelled as the dots convolved with an unknown kernel. Two estimates take turns
(expectation propagation): undoing the blur, and weighing each cell's 128 patterns. Between turns
the kernel and the light are fitted again to what is believed so far.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcdata.card.code.cells import Grid
from pcdata.model.arrays import Array

_REACH = 2  # of the kernel, in dots
_PAD = 4
_PRIOR_VARIANCE = 0.17
_DAMPING = 0.3


class Equaliser:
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
