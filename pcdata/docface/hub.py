"""A vision model of the transformers library, from Hugging Face or from a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.functional import interpolate

from pcdata.biometrics.alignment import CHIP_SIZES
from pcdata.docface.backbones import Backbone
from pcdata.docface.extra import require_extra
from pcdata.model.errors import PcdataError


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
