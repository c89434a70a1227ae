"""The paper's three losses. Each takes features of any length, and gives the batch's mean."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize, one_hot, relu

MPS_MARGIN, AM_SOFTMAX_MARGIN = 0.5, 5.0
_FIRST_SCALE = 16.0


def mps_loss(ids: Tensor, selfies: Tensor, margin: float = MPS_MARGIN) -> Tensor:
    """Max-margin pairwise score (equation 2). Row i of both is subject i, and nobody is twice."""
    cosines = normalize(ids) @ normalize(selfies).T
    is_genuine = torch.eye(len(cosines), dtype=torch.bool, device=cosines.device)
    impostors = cosines.masked_fill(is_genuine, -torch.inf)
    hardest = torch.maximum(impostors.amax(dim=0), impostors.amax(dim=1))
    return relu(hardest - cosines.diagonal() + margin).mean()


class AmSoftmax(nn.Module):
    """Equation 1, with a learned scale. As there, the scale does not multiply the margin."""

    def __init__(self, classes: Tensor, margin: float = AM_SOFTMAX_MARGIN) -> None:
        """`classes` holds a first direction for each subject."""
        super().__init__()
        self.weight = nn.Parameter(normalize(classes))
        self.scale = nn.Parameter(torch.tensor(_FIRST_SCALE))
        self.margin = margin

    def forward(self, features: Tensor, subjects: Tensor) -> Tensor:
        logits = self.scale * linear(normalize(features), normalize(self.weight))
        return cross_entropy(logits - self.margin * one_hot(subjects, len(self.weight)), subjects)


class L2Softmax(nn.Module):
    """A plain classifier on features that are scaled to one learned length."""

    def __init__(self, classes: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(normalize(classes))
        self.bias = nn.Parameter(torch.zeros(len(classes)))
        self.scale = nn.Parameter(torch.tensor(_FIRST_SCALE))

    def forward(self, features: Tensor, subjects: Tensor) -> Tensor:
        logits = linear(self.scale * normalize(features), self.weight, self.bias)
        return cross_entropy(logits, subjects)
