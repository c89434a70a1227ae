"""The paper's optimiser, with a checkpoint from which a stopped training goes on exactly."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pcdata.docface.runtime import enough_memory, read_tensors, write_tensors
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress

MOMENTUM, WEIGHT_DECAY = 0.9, 5e-4
SAVE_EVERY_S = 60.0
_LONGEST_GRADIENT = 5.0
_MOMENTUM_OF = "momentum/"


@dataclass(frozen=True)
class Schedule:
    steps: int
    first_rate: float
    drops: tuple[float, ...]
    """The shares of the steps after which the rate falls to a tenth."""

    def rate(self, step: int) -> float:
        """Steps count from 0."""
        return self.first_rate / 10 ** sum(step >= round(self.steps * at) for at in self.drops)


def descend(
    model: nn.Module,
    loss_of_batch: Callable[[np.random.Generator], Tensor],
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None,
    progress: Progress,
) -> float:
    """Returns the loss, averaged over the last few steps. Each step has its own generator, so a
    checkpoint need not hold one. The caller gives each different training a different path.
    """
    optimiser = torch.optim.SGD(model.parameters(), momentum=MOMENTUM, weight_decay=WEIGHT_DECAY)
    start, recent = 0, 0.0
    if checkpoint and checkpoint.exists():
        start, recent = _restore(checkpoint, model, optimiser)
    saved_at = time.monotonic()
    progress("Training", start, schedule.steps)
    for step in range(start, schedule.steps):
        optimiser.param_groups[0]["lr"] = schedule.rate(step)
        with enough_memory():
            loss = _step(model, optimiser, loss_of_batch(np.random.default_rng([seed, step])))
        recent += (loss - recent) / min(step + 1, 20)
        is_due = time.monotonic() - saved_at >= SAVE_EVERY_S or step + 1 == schedule.steps
        if checkpoint and is_due:
            _save(checkpoint, model, optimiser, step + 1, recent)
            saved_at = time.monotonic()
        progress("Training", step + 1, schedule.steps)
    optimiser.zero_grad()
    return recent


def _step(model: nn.Module, optimiser: torch.optim.SGD, loss: Tensor) -> float:
    optimiser.zero_grad()
    loss.backward()
    if not nn.utils.clip_grad_norm_(model.parameters(), _LONGEST_GRADIENT).isfinite():
        raise PcdataError("Training diverged. Lower --learning-rate.")
    optimiser.step()
    return loss.item()


def _save(path: Path, model: nn.Module, optimiser: torch.optim.SGD, step: int, loss: float) -> None:
    momenta = {
        _MOMENTUM_OF + name: optimiser.state[parameter]["momentum_buffer"]
        for name, parameter in model.named_parameters()
        if parameter in optimiser.state
    }
    write_tensors(path, model.state_dict() | momenta, {"step": step, "loss": loss})


def _restore(path: Path, model: nn.Module, optimiser: torch.optim.SGD) -> tuple[int, float]:
    tensors, facts = read_tensors(path)
    for name, parameter in model.named_parameters():
        if _MOMENTUM_OF + name in tensors:
            momentum = torch.empty_like(parameter).copy_(tensors.pop(_MOMENTUM_OF + name))
            optimiser.state[parameter]["momentum_buffer"] = momentum
    model.load_state_dict(tensors)
    return facts["step"], facts["loss"]
