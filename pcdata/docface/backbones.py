"""The base models, behind one interface: uint8 chips in, features out."""

import hashlib
import re
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from pcdata.biometrics.alignment import Framing
from pcdata.biometrics.dlib_models import RECOGNITION_MODEL, model_path
from pcdata.docface.dlib_resnet import read_dlib_resnet
from pcdata.docface.face_resnet import FEATURES, face_resnet
from pcdata.docface.runtime import read_tensors, seeded, write_tensors
from pcdata.docface.settings import DLIB, FACE_RESNET
from pcdata.model.errors import PcdataError

FACE_RESNET_FILE = "face-resnet.safetensors"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Backbone(nn.Module):
    """From (n, height, width, 3) chips to the model's own descriptor of `size` values. Hints, if
    the model gives any, follow in the same row: a head may use them, and the base model does not.
    """

    def __init__(
        self, network: nn.Module, framing: Framing, size: int, mean: Tensor, spread: Tensor
    ) -> None:
        super().__init__()
        self.network, self.framing, self.size = network, framing, size
        self.register_buffer("mean", mean, persistent=False)
        self.register_buffer("spread", spread, persistent=False)

    def forward(self, chips: Tensor) -> Tensor:
        return self.features(((chips - self.mean) / self.spread).permute(0, 3, 1, 2))

    def features(self, pixels: Tensor) -> Tensor:
        return self.network(pixels)

    def fingerprint(self) -> str:
        """A hash of the weights, by which cached features and saved heads know their model."""
        found = hashlib.sha256(self.framing.encode())
        for values in (self.mean, self.spread, *self.state_dict().values()):
            found.update(values.cpu().contiguous().numpy().tobytes())
        return found.hexdigest()[:16]


class _Dlib(Backbone):
    """Its 128 values have dropped much that a poor ID photo still shows, so the 32 maps that end
    its first level, averaged on a 6 × 6 grid, follow as hints.
    """

    _FIRST_LEVEL_ENDS, _CELL = 7, 6

    def __init__(self) -> None:
        network = read_dlib_resnet(model_path(RECOGNITION_MODEL))
        mean = torch.tensor([122.782, 117.001, 104.298])
        super().__init__(network, "dlib", 128, mean, torch.tensor(256.0))

    def features(self, pixels: Tensor) -> Tensor:
        maps = self.network[: self._FIRST_LEVEL_ENDS](pixels)
        hints = avg_pool2d(maps, self._CELL, ceil_mode=True).flatten(1)
        return torch.cat([self.network[self._FIRST_LEVEL_ENDS :](maps), hints], dim=1)


def load_backbone(name: str, seed: int = 0) -> Backbone:
    """As `Tuning.backbone` names it, on the CPU and in evaluation mode."""
    with seeded(seed):
        return _backbone(name).eval().to(memory_format=torch.channels_last)


def save_face_resnet(backbone: Backbone, folder: Path) -> Path:
    write_tensors(folder / FACE_RESNET_FILE, backbone.state_dict(), {"holds": FACE_RESNET})
    return folder / FACE_RESNET_FILE


def _backbone(name: str) -> Backbone:
    if name == DLIB:
        return _Dlib()
    if name == FACE_RESNET:
        return Backbone(face_resnet(), "paper", FEATURES, torch.tensor(127.5), torch.tensor(128.0))
    if (Path(name) / FACE_RESNET_FILE).is_file():
        return _pretrained(Path(name) / FACE_RESNET_FILE)
    if (Path(name) / "config.json").is_file() or (
        _HUB_NAME.fullmatch(name) and not Path(name).exists()
    ):
        from pcdata.docface.hub import HubBackbone

        return HubBackbone(name)
    raise PcdataError(
        f"There is no backbone '{name}'. Use {DLIB}, {FACE_RESNET}, the folder of a model from "
        "`pcdata pretrain` or from transformers, or a name such as microsoft/resnet-50."
    )


def _pretrained(path: Path) -> Backbone:
    backbone, (tensors, facts) = _backbone(FACE_RESNET), read_tensors(path)
    if facts.get("holds") != FACE_RESNET:
        raise PcdataError(f"{path} holds no Face-ResNet. Make one with `pcdata pretrain`.")
    backbone.load_state_dict(tensors)
    return backbone
