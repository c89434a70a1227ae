"""The base models, behind one interface: uint8 chips in, features out."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from pcdata.biometrics.dlib_models import RECOGNITION_MODEL, model_path
from pcdata.biometrics.landmarks import CHIP_SIZES, Framing
from pcdata.biometrics.matchers.dlib_resnet import MEAN_COLOUR, SPREAD
from pcdata.docface.dlib_resnet import read_dlib_resnet
from pcdata.docface.extra import require_extra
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
        super().__init__(network, "dlib", 128, torch.tensor(MEAN_COLOUR), torch.tensor(SPREAD))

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


class HubBackbone(Backbone):
    """The mean of the last layer over the face. No pickle is read, and no model's own code run."""

    def __init__(self, name: str) -> None:
        network, preparation = _load(name)
        mean, spread = (
            255 * torch.tensor(preparation.get(key) or 0.5) for key in ("image_mean", "image_std")
        )
        super().__init__(network.eval(), "square", 0, mean, spread)
        self.side = _side(preparation.get("crop_size") or preparation.get("size"))
        try:
            with torch.no_grad():
                self.size = self(torch.zeros(1, *CHIP_SIZES["square"], 3)).shape[1]
        except (AttributeError, TypeError, ValueError, RuntimeError) as error:
            fix = "Choose an image model, such as microsoft/resnet-50"
            raise PcdataError(f"{name} does not turn a picture into features. {fix}.") from error

    def features(self, pixels: Tensor) -> Tensor:
        resized = interpolate(pixels, self.side, mode="bilinear", antialias=True)
        last = self.network(pixel_values=resized).last_hidden_state
        return last.mean(dim=(2, 3) if last.ndim == 4 else 1)


def _load(name: str) -> tuple[Any, dict[str, Any]]:
    require_extra("transformers")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from transformers import AutoModel
    from transformers.image_processing_base import ImageProcessingMixin

    try:
        with _quiet():
            preparation, _ = ImageProcessingMixin.get_image_processor_dict(name)
            network = AutoModel.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise PcdataError(
            f"Cannot load the backbone {name}: {cause}. Check the name and the network; the model "
            "needs config.json, preprocessor_config.json and safetensors weights."
        ) from error
    return network, preparation


@contextmanager
def _quiet() -> Iterator[None]:
    """Or it warns, in a table, of the classifier that is left out on purpose."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)


def _side(size: int | dict[str, int] | None) -> int:
    if isinstance(size, dict):
        size = size.get("height") or size.get("shortest_edge")
    return size or CHIP_SIZES["square"][0]
