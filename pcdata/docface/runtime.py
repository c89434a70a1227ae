"""Where torch computes, how it is seeded, and how its tensors are saved."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.store.files import write_atomic

_OURS = "pcdata"


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    counts = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}
    if (device.index or 0) >= counts[device.type]:
        fix = "Install a build of torch for your GPU, or use --accelerator cpu"
        raise PcdataError(f"torch finds no device '{name}'. {fix}.")
    return device


def tensor_on(device: torch.device, values: Array) -> Tensor:
    return torch.from_numpy(np.array(values)).to(device)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers draw their first weights from torch's global generator, which is put back after."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed % 2**63)
        yield


@contextmanager
def enough_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        fix = "Lower --batch-size, or use --accelerator cpu"
        raise PcdataError(f"The GPU has too little memory. {fix}.") from error


def write_tensors(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    plain = {name: each.detach().cpu().contiguous() for name, each in tensors.items()}
    write_atomic(path, save(plain, {_OURS: json.dumps(facts)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the facts that `write_tensors` was given."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
            return tensors, json.loads((file.metadata() or {})[_OURS])
    except (SafetensorError, KeyError, ValueError) as error:
        fix = "Delete it and run the command again, or name another file"
        raise PcdataError(f"{path} is damaged, or was not written by pcdata. {fix}.") from error
