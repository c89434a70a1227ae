"""dlib's face ResNet as a PyTorch module, with the weights read from dlib's own file.

It gives dlib's descriptors, many times faster than dlib's wheels do, and its layers can be tuned.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pcdata.biometrics.dlib_models import RECOGNITION_MODEL, how_to_install
from pcdata.model.errors import PcdataError

_LEVELS = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))  # channels and blocks
_CONVOLUTION, _AFFINE, _LINEAR = b"\x01\x05con_4", b"\x01\x07affine_", b"\x01\x04fc_2"


class _Affine(nn.Module):
    """What is left of batch normalisation after training."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels, 1, 1))
        self.bias = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        return torch.addcmul(self.bias, maps, self.weight)


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    padding = size // 2 if stride == 1 else 0
    return [nn.Conv2d(inputs, outputs, size, stride, padding), _Affine(outputs)]


class _DlibBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        first, second = (
            _convolution(inputs, outputs, 3, stride),
            _convolution(outputs, outputs, 3, 1),
        )
        self.residual = nn.Sequential(*first, nn.ReLU(), *second)
        self.stride = stride

    def forward(self, maps: Tensor) -> Tensor:
        residual = self.residual(maps)
        if self.stride > 1:  # dlib adds maps of unequal shapes as if zeros filled them out
            maps = functional.avg_pool2d(maps, self.stride)
            short = maps.shape[-1] - residual.shape[-1]
            residual = functional.pad(residual, (0, short, 0, short))
            maps = functional.pad(maps, (0, 0, 0, 0, 0, residual.shape[1] - maps.shape[1]))
        return functional.relu(maps + residual)


def dlib_resnet() -> nn.Sequential:
    """The layers, untrained: from a 150 × 150 chip to 128 values."""
    layers, inputs = [*_convolution(3, 32, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2)], 32
    for level, (channels, blocks) in enumerate(_LEVELS):
        for block in range(blocks):
            layers.append(_DlibBlock(inputs, channels, 2 if level and not block else 1))
            inputs = channels
    pooling = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, *pooling, nn.Linear(inputs, 128, bias=False))


def read_dlib_resnet(path: Path) -> nn.Sequential:
    network = dlib_resnet()
    try:
        for layer, values in _stored_layers(network, path.read_bytes()):
            if isinstance(layer, nn.Linear):
                values = values.reshape(layer.in_features, -1).T.flatten()
            sizes = [parameter.numel() for parameter in layer.parameters()]
            for parameter, part in zip(layer.parameters(), values.split(sizes), strict=True):
                parameter.data.copy_(part.reshape(parameter.shape))
    except (ValueError, IndexError, RuntimeError) as error:
        fix = how_to_install(RECOGNITION_MODEL)
        raise PcdataError(f"{path} is damaged: delete it, then {fix}.") from error
    return network


def _stored_layers(network: nn.Module, content: bytes) -> Iterator[tuple[nn.Module, Tensor]]:
    """The file holds the layers in order, each as a name, a version, a shape and its floats."""
    names, position = {nn.Conv2d: _CONVOLUTION, _Affine: _AFFINE, nn.Linear: _LINEAR}, 0
    for layer in network.modules():
        if name := names.get(type(layer)):
            position = content.index(name, position) + len(name)
            numbers = []
            for _ in range(7 if name == _LINEAR else 5):  # a linear layer's sizes come first
                end = position + 1 + content[position]
                numbers.append(int.from_bytes(content[position + 1 : end], "little"))
                position = end
            values = np.frombuffer(content, "<f4", math.prod(numbers[-4:]), position)
            position += values.nbytes
            yield layer, torch.tensor(values)
