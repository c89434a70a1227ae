"""A lab's own face model, such as an ArcFace, as an ONNX file run by onnxruntime."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import field_validator, model_validator

from pcdata.biometrics.embedding import Embedder
from pcdata.biometrics.landmarks import CHIP_SIZES, Framing
from pcdata.biometrics.matchers.pretrained import PretrainedMatcher
from pcdata.model.arrays import Array
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.settings_file import read_settings
from pcdata.store.files import sha256_of

_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}
_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")  # those that stay on this machine


class OnnxSettings(Frozen):
    """What a model wants and its file does not say. The defaults are InsightFace's."""

    channels: Literal["rgb", "bgr"] = "rgb"
    range: tuple[float, float] = (-1, 1)
    """What black and white become."""
    mean: tuple[float, float, float] = (0, 0, 0)
    std: tuple[float, float, float] = (1, 1, 1)
    """After that, each channel has `mean` subtracted and is divided by `std`."""
    alignment: Literal["five-point", "dlib"] = "five-point"

    @field_validator("channels", "alignment", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _keeps_the_picture(self) -> Self:
        if self.range[0] >= self.range[1] or min(self.std) <= 0:
            raise ValueError("range must rise, as [0, 255] does, and std must be above 0")
        return self


class OnnxMatcher(PretrainedMatcher):
    """The cosine between a model's first outputs for two faces.

    Args:
        path: The model. `OnnxSettings` for it may lie beside it, as `model.yaml` for `model.onnx`.

    Example:
        >>> pcdata.evaluate("lab", OnnxMatcher("arcface.onnx"), protocol="everyone").eer
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._session = _load(self.path)
        places = [self.path.with_suffix(end) for end in (".yaml", ".yml", ".onnx.yaml")]
        place = next(filter(Path.exists, places), None)
        self.settings = read_settings(place, OnnxSettings) if place else OnnxSettings()
        self.advice = (
            f"It was given {self.settings.channels.upper()} from {self.settings.range[0]:g} to "
            f"{self.settings.range[1]:g}, with {self.settings.alignment} alignment. Say what it "
            f"wants in {(place or places[0]).name} beside it, such as `range: [0, 255]`"
        )
        self._input, *others = self._session.get_inputs()
        shape = self._input.shape
        if others or self._input.type not in _TYPES or len(shape) != 4 or 3 not in shape[1::2]:
            raise PcdataError(
                f"{self.path} does not take colour pictures alone: it wants {self._input.type} of "
                f"shape {shape}. Export it with one input, such as (n, 3, 112, 112)."
            )
        self._channels_first = shape[1] == 3
        height, width = shape[2:] if self._channels_first else shape[1:3]
        framing: Framing = "dlib" if self.settings.alignment == "dlib" else "square"
        is_fixed = isinstance(width, int) and isinstance(height, int)
        size = (width, height) if is_fixed else CHIP_SIZES[framing]
        key = digest(*map(sha256_of, _files(self.path)), self.settings.model_dump_json())
        super().__init__(Embedder(f"onnx-{key}", framing, self._encode, size))

    def _encode(self, chips: Array) -> Array:
        settings, (black, white) = self.settings, self.settings.range
        pixels = chips if settings.channels == "rgb" else chips[..., ::-1]
        pixels = (black + pixels * ((white - black) / 255) - settings.mean) / settings.std
        pixels = pixels.transpose(0, 3, 1, 2) if self._channels_first else pixels
        batch = self._input.shape[0] if isinstance(self._input.shape[0], int) else len(pixels)
        # A model with a fixed batch size needs its last batch filled up.
        filled = np.resize(pixels, (-(-len(pixels) // batch), batch, *pixels.shape[1:]))
        rows = [self._run(some.astype(_TYPES[self._input.type])) for some in filled]
        return np.concatenate(rows)[: len(chips)]

    def _run(self, batch: Array) -> Array:
        try:
            output = self._session.run(None, {self._input.name: batch})[0]
            rows = np.asarray(output, np.float32).reshape(len(batch), -1)
        except Exception as error:  # onnxruntime's errors share no other base
            fix = "Export it again, with a batch of faces as its input"
            raise PcdataError(f"{self.path} failed: {_cause(error)}. {fix}.") from error
        if rows.shape[1] < 2:
            fix = "Export it with the embedding as its first output"
            raise PcdataError(f"{self.path} gives one number for a face. {fix}.")
        return np.where(np.isfinite(rows), rows, np.nan)


def _load(path: Path) -> Any:
    if not path.is_file():
        raise PcdataError(f"There is no model {path}. Check the path.")
    if not find_spec("onnxruntime"):
        raise PcdataError(
            "An ONNX model needs onnxruntime, which the base install leaves out. "
            'In pcdata\'s folder, run `pip install ".[onnx]"`.'
        )
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors are raised too
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # onnxruntime's errors share no other base
        fix = "Check that the whole file was copied, or export the model again"
        raise PcdataError(f"Cannot load {path}: {_cause(error)}. {fix}.") from error


def _files(path: Path) -> list[Path]:
    """The model, and the files beside it in which it says that it keeps its weights."""
    content = path.read_bytes()
    beside = sorted(path.parent.iterdir()) if b"\n\x08location" in content else []
    named = [file for file in beside if file.name.encode(errors="replace") in content]
    return [path, *filter(Path.is_file, named)]


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rpartition(" : ")[2].rstrip(".")
