"""The paper's Face-ResNet: 27 convolutions from a 96 × 112 face to 512 values."""

from torch import Tensor, nn

FEATURES = 512
_LEVELS = ((64, 1), (128, 2), (256, 5), (512, 3))  # channels and residual blocks
_LAST_MAP = 4 * 5
_SQUEEZE = 16


class _Block(nn.Module):
    """Two convolutions, gated by squeeze and excitation as in the authors' code."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.residual = nn.Sequential()
        for _ in range(2):
            convolution = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
            nn.init.normal_(convolution.weight, std=0.01)
            self.residual.extend([convolution, nn.PReLU(channels)])
        self.gate = nn.Sequential(
            nn.Linear(channels, channels // _SQUEEZE),
            nn.ReLU(),
            nn.Linear(channels // _SQUEEZE, channels),
            nn.Sigmoid(),
        )

    def forward(self, maps: Tensor) -> Tensor:
        residual = self.residual(maps)
        return maps + residual * self.gate(residual.mean(dim=(2, 3)))[..., None, None]


def _widening(inputs: int, outputs: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, 3)
    nn.init.xavier_uniform_(convolution.weight)
    return [convolution, nn.PReLU(outputs)]


def face_resnet() -> nn.Sequential:
    """Untrained, with weights drawn from torch's generator."""
    layers, inputs = _widening(3, 32), 32
    for channels, blocks in _LEVELS:
        layers += [*_widening(inputs, channels), nn.MaxPool2d(2)]
        layers += [_Block(channels) for _ in range(blocks)]
        inputs = channels
    features = nn.Linear(inputs * _LAST_MAP, FEATURES), nn.BatchNorm1d(FEATURES, affine=False)
    return nn.Sequential(*layers, nn.Flatten(), *features)
