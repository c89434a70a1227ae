"""dlib's face ResNet as a PyTorch module, so that its layers can be tuned."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcdata.biometrics.matchers.dlib_resnet import BLOCKS, read_weights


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


def read_dlib_resnet(path: Path) -> nn.Sequential:
    """Read the network from dlib's own file: from a 150 × 150 chip to 128 values."""
    layers, inputs = [*_convolution(3, 32, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2)], 32
    for channels, stride in BLOCKS:
        layers.append(_DlibBlock(inputs, channels, stride))
        inputs = channels
    pooling = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    network = nn.Sequential(*layers, *pooling, nn.Linear(inputs, 128, bias=False))
    convolutions, linear = read_weights(path)
    stored = [values for convolution in convolutions for values in convolution] + [linear.T]
    for parameter, values in zip(network.parameters(), stored, strict=True):
        parameter.data.copy_(torch.from_numpy(values).reshape(parameter.shape))
    return network
