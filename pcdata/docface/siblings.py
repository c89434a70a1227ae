"""The sibling networks: one for ID photos and one for selfies, from one base model."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize
from torch.utils.checkpoint import checkpoint

from pcdata.biometrics.landmarks import CHIP_SIZES
from pcdata.docface.backbones import Backbone
from pcdata.docface.runtime import enough_memory, tensor_on
from pcdata.docface.settings import Side
from pcdata.model.arrays import Array

AT_ONCE = 32
_HINT_LENGTH = 2.0  # beside the descriptor's 1: the longer, the faster their part of a head learns


@dataclass(frozen=True)
class Inputs:
    """Some rows of a table that may lie on disk. A row is a chip or, for heads on a frozen
    backbone, the features of a chip and of its mirror image.
    """

    table: Array
    rows: Array
    subjects: Array

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Array | slice) -> Self:
        return replace(self, rows=self.rows[places], subjects=self.subjects[places])

    def of_subjects(self, subjects: Array) -> Self:
        return self.take(np.isin(self.subjects, subjects))

    def batch(self, mirrored: Array | bool) -> Array:
        mirrored = np.broadcast_to(mirrored, len(self))
        if self.table.dtype != np.uint8:
            return self.table[self.rows, mirrored.astype(int)]
        chips = self.table[self.rows]
        return np.where(mirrored[:, None, None, None], chips[:, :, ::-1], chips)

    def both_ways(self, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        """A few at a time, as they are and mirrored."""
        for start in range(0, len(self), AT_ONCE):
            some = self.take(slice(start, start + AT_ONCE))
            yield tensor_on(device, some.batch(False)), tensor_on(device, some.batch(True))


class Branch(nn.Module):
    """Features that are centred on the faces which this branch will see, and then tuned."""

    def __init__(self, size: int, width: int) -> None:
        """Of `width` features, the first `size` are the descriptor, and the rest are hints."""
        super().__init__()
        self.size = size
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("gain", (torch.arange(width) < size).float())

    def features(self, batch: Tensor) -> Tensor:
        return batch

    def forward(self, batch: Tensor) -> Tensor:
        return (self.features(batch) - self.centre) * self.gain

    @torch.no_grad()
    def centre_on(self, *faces: Inputs) -> None:
        """The descriptor and the hints each get a mean of 0 and a standard length."""
        batches = (b for each in faces for two in each.both_ways(self.centre.device) for b in two)
        features = torch.cat([self.features(batch) for batch in batches])
        self.centre.copy_(features.mean(dim=0))
        for part, length in ((np.s_[: self.size], 1), (np.s_[self.size :], _HINT_LENGTH)):
            spread = (features - self.centre)[:, part].norm(dim=1).mean()
            self.gain[part] = length / spread.clamp(min=1e-6)


class Head(Branch):
    """On a frozen backbone: the descriptor with a linear correction, and then the hints.
    The correction starts at zero, which is also where weight decay pulls it.
    """

    def __init__(self, size: int, width: int) -> None:
        super().__init__(size, width)
        self.weight = nn.Parameter(torch.zeros(size, width))
        self.bias = nn.Parameter(torch.zeros(size))
        self.register_buffer("hint_weight", torch.ones(()))

    def forward(self, batch: Tensor) -> Tensor:
        standard = super().forward(batch)
        descriptor = standard[:, : self.size] + linear(standard, self.weight, self.bias)
        hints = standard[:, self.size :] * (self.hint_weight / _HINT_LENGTH)
        return torch.cat([descriptor, hints], dim=1)


class WholeNetwork(Branch):
    """A copy of the backbone, with every layer tuned."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__(backbone.size, backbone.size)
        self.trunk = deepcopy(backbone)

    def forward(self, batch: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return super().forward(batch)
        # While the layers move, so does their mean, by far more than two faces differ.
        features = self.features(batch)
        return (features - features.mean(dim=0)) * self.gain

    def features(self, batch: Tensor) -> Tensor:
        if len(batch) <= AT_ONCE or not torch.is_grad_enabled():
            return self.trunk(batch)[:, : self.size]
        # Working each part out again for its gradient keeps memory flat as the batch grows.
        parts = [checkpoint(self.trunk, part, use_reentrant=False) for part in batch.split(AT_ONCE)]
        return torch.cat(parts)[:, : self.size]


class Siblings(nn.Module):
    """As made, both give the base model's descriptor. They always stay in evaluation mode, since
    batch statistics from a few dozen subjects would be worse than the base model's.
    """

    def __init__(self, backbone: Backbone, *, all_layers: bool, shared: bool) -> None:
        super().__init__()
        width = 0 if all_layers else frozen_features(backbone, blank_chip(backbone)).shape[-1]
        self.branches = nn.ModuleList(
            WholeNetwork(backbone) if all_layers else Head(backbone.size, width)
            for _ in range(1 if shared else 2)
        )
        self.device = backbone.mean.device
        self.eval().to(self.device)

    def branch(self, side: Side) -> Branch:
        return self.branches[0 if side == "id" else -1]

    @property
    def hint_weights(self) -> tuple[float, ...]:
        """Those worth trying. The train subjects cannot choose, as the correction fits them."""
        return (0, 0.5, 1, 2) if len(self.branch("id").centre) > self.branch("id").size else (0,)

    def weigh_hints(self, weight: float) -> Self:
        """Set the hints' length in an embedding, beside the descriptor's 1."""
        for branch in self.branches:
            if isinstance(branch, Head):
                branch.hint_weight.fill_(weight)
        return self

    def forward(self, ids: Tensor, selfies: Tensor) -> Tensor:
        """The features of the ID photos, and below them those of the selfies."""
        if len(self.branches) == 1:
            return self.branches[0](torch.cat([ids, selfies]))
        return torch.cat([self.branch("id")(ids), self.branch("selfie")(selfies)])

    @torch.no_grad()
    def embed(self, side: Side, faces: Inputs) -> Array:
        """A unit vector for each face, from it and its mirror image. Scores are dot products."""
        branch = self.branch(side)
        with enough_memory():
            parts = [sum(map(branch, two)) for two in faces.both_ways(self.device)]
        none = branch.centre.new_empty(0, len(branch.centre))
        return normalize(torch.cat([none, *parts])).cpu().numpy()


def blank_chip(backbone: Backbone) -> Array:
    return np.zeros((1, *CHIP_SIZES[backbone.framing][::-1], 3), np.uint8)


@torch.no_grad()
def frozen_features(backbone: Backbone, chips: Array) -> Array:
    """The rows that heads take, (n, 2, width): for each chip, and for its mirror image."""
    every = np.arange(len(chips))
    batches = Inputs(chips, every, every).both_ways(backbone.mean.device)
    with enough_memory():
        parts = [torch.stack([backbone(batch) for batch in two], dim=1) for two in batches]
    return torch.cat(parts).cpu().numpy()
