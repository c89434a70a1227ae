"""dlib's face ResNet, run in NumPy from dlib's own file, many times faster than its wheels do."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcdata.biometrics.dlib_models import RECOGNITION_MODEL, how_to_install, model_path
from pcdata.biometrics.embedding import Embedder
from pcdata.biometrics.matchers.pretrained import PretrainedMatcher
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.store.files import sha256_of

MEAN_COLOUR, SPREAD = (122.782, 117.001, 104.298), 256.0
# Each residual block's channels and stride.
BLOCKS = [
    (channels, 2 if level and not block else 1)
    for level, (channels, blocks) in enumerate(((32, 3), (64, 4), (128, 3), (256, 3), (256, 1)))
    for block in range(blocks)
]
_CONVOLUTION, _AFFINE, _LINEAR = b"\x01\x05con_4", b"\x01\x07affine_", b"\x01\x04fc_2"

Layer = tuple[Array, Array]  # weights and biases


class DlibMatcher(PretrainedMatcher):
    """The cosine between dlib's own 128 values for two faces."""

    def __init__(self) -> None:
        path = model_path(RECOGNITION_MODEL)
        convolutions, linear = read_weights(path)
        # An affine layer is folded into its convolution, and channels go last.
        layers = [
            (np.ascontiguousarray(kernels.transpose(2, 3, 1, 0) * gain), bias * gain + offset)
            for kernels, bias, gain, offset in convolutions
        ]
        encode = partial(_encode, layers, linear)
        super().__init__(Embedder(f"dlib-{sha256_of(path)[:16]}", "dlib", encode))


def read_weights(path: Path) -> tuple[list[tuple[Array, ...]], Array]:
    """Read each convolution's kernels, biases, gains and offsets, and the last layer's matrix."""
    shapes = [(32, 3, 7, 7)]
    for channels, _ in BLOCKS:
        shapes += [(channels, shapes[-1][0], 3, 3), (channels, channels, 3, 3)]
    try:
        stored = _stored_values(
            path.read_bytes(), [_CONVOLUTION, _AFFINE] * len(shapes) + [_LINEAR]
        )
        convolutions = []
        for shape in shapes:
            kernels, bias = np.split(next(stored), [-shape[0]])
            convolutions.append((kernels.reshape(shape), bias, *next(stored).reshape(2, shape[0])))
        return convolutions, next(stored).reshape(shapes[-1][0], 128)
    except (ValueError, IndexError) as error:
        fix = how_to_install(RECOGNITION_MODEL)
        raise PcdataError(f"{path} is damaged: delete it, then {fix}.") from error


def _stored_values(content: bytes, names: list[bytes]) -> Iterator[Array]:
    """The file holds the layers in order, each as a name, a version, a shape and its floats."""
    position = 0
    for name in names:
        position = content.index(name, position) + len(name)
        numbers = []
        for _ in range(7 if name == _LINEAR else 5):  # a linear layer's sizes come first
            end = position + 1 + content[position]
            numbers.append(int.from_bytes(content[position + 1 : end], "little"))
            position = end
        values = np.frombuffer(content, "<f4", math.prod(numbers[-4:]), position)
        position += values.nbytes
        yield values.copy()


def _encode(layers: list[Layer], linear: Array, chips: Array) -> Array:
    """One chip at a time, so that its maps stay in the processor's cache."""
    return np.array([_features(layers, chip) @ linear for chip in chips])


def _features(layers: list[Layer], chip: Array) -> Array:
    pixels = (chip - np.array(MEAN_COLOUR, np.float32)) / SPREAD
    maps = np.maximum(_convolve(pixels, layers[0], 2), 0)
    maps = _windows(maps, 3, 2).max(axis=(2, 3))
    for (_, stride), first, second in zip(BLOCKS, layers[1::2], layers[2::2], strict=True):
        residual = _convolve(np.maximum(_convolve(maps, first, stride), 0), second, 1)
        if stride > 1:  # dlib adds maps of unequal shapes as if zeros filled them out
            maps = _windows(maps, stride, stride).mean(axis=(2, 3))
            short, thin = len(maps) - len(residual), residual.shape[2] - maps.shape[2]
            residual = np.pad(residual, ((0, short), (0, short), (0, 0)))
            maps = np.pad(maps, ((0, 0), (0, 0), (0, thin)))
        maps = np.maximum(maps + residual, 0)
    return maps.mean(axis=(0, 1))


def _convolve(maps: Array, layer: Layer, stride: int) -> Array:
    weights, biases = layer
    padded = np.pad(maps, ((1, 1), (1, 1), (0, 0))) if stride == 1 else maps
    return np.tensordot(_windows(padded, len(weights), stride), weights, 3) + biases


def _windows(maps: Array, side: int, stride: int) -> Array:
    """(rows, columns, side, side, channels)"""
    return sliding_window_view(maps, (side, side, maps.shape[2]))[::stride, ::stride, 0]
