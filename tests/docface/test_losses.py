"""Each expected value is worked out here from the paper's equations, with no tensor."""

from math import exp, log

import pytest
import torch

from pcdata.docface.losses import AmSoftmax, L2Softmax, mps_loss

# As unit vectors: g = (1, 0), (0, 1), (-0.6, 0.8) and h = (0.8, 0.6), (0, 1), (-1, 0).
IDS = torch.tensor([[2.0, 0], [0, 5], [-3, 4]])
SELFIES = torch.tensor([[4.0, 3], [0, 0.5], [-7, 0]])
#          h1    h2    h3
#   g1    0.8   0     -1
#   g2    0.6   1      0
#   g3    0     0.8    0.6
# The hardest impostors are 0.6 (g2 h1), 0.8 (g3 h2, in its column) and 0.8 (g3 h2, in its row).


def test_mps_takes_the_hardest_impostor_either_way():
    by_hand = (0.6 - 0.8 + 0.5) + (0.8 - 1 + 0.5) + (0.8 - 0.6 + 0.5)
    assert mps_loss(IDS, SELFIES).item() == pytest.approx(by_hand / 3)


def test_mps_ignores_pairs_that_clear_the_margin():
    assert mps_loss(IDS, SELFIES, margin=0.1).item() == pytest.approx((0.8 - 0.6 + 0.1) / 3)


def test_mps_does_not_take_a_hidden_genuine_score_for_an_impostor():
    opposite = torch.tensor([[1.0, 0], [-1, 0]])
    assert mps_loss(opposite, opposite, margin=2.5).item() == pytest.approx(-1 - 1 + 2.5)


def test_am_softmax_subtracts_the_margin_after_scaling():
    loss = AmSoftmax(torch.eye(3, 2))
    loss.weight.data, loss.scale.data = SELFIES.clone(), torch.tensor(10.0)
    first = -log(exp(8 - 5) / (exp(8 - 5) + exp(0) + exp(-10)))
    third = -log(exp(6 - 5) / (exp(6 - 5) + exp(0) + exp(8)))
    value = loss(IDS[[0, 2]], torch.tensor([0, 2]))
    assert value.item() == pytest.approx((first + third) / 2)

    value.backward()
    by_scale = (0.8 * exp(3) - exp(-10)) / (exp(3) + 1 + exp(-10)) - 0.8
    by_scale += (0.6 * exp(1) + 0.8 * exp(8)) / (exp(1) + 1 + exp(8)) - 0.6
    assert loss.scale.grad.item() == pytest.approx(by_scale / 2, rel=1e-4)


def test_l2_softmax_normalises_the_features_but_not_the_weights():
    loss = L2Softmax(torch.eye(2))
    loss.weight.data, loss.bias.data = torch.tensor([[1.0, 2], [3, 0]]), torch.tensor([0.5, -1])
    loss.scale.data = torch.tensor(2.0)
    # (-3, 4) becomes (-1.2, 1.6), whose logits are -1.2 + 3.2 + 0.5 and -3.6 - 1.
    by_hand = -log(exp(-4.6) / (exp(2.5) + exp(-4.6)))
    assert loss(IDS[[2]], torch.tensor([1])).item() == pytest.approx(by_hand)
