import numpy as np
import pytest
import torch
from torch import nn

from pcdata.biometrics.embedding import fused
from pcdata.docface import descent
from pcdata.docface.backbones import Backbone, load_backbone
from pcdata.docface.descent import Schedule
from pcdata.docface.losses import mps_loss
from pcdata.docface.settings import Tuning
from pcdata.docface.siblings import Inputs, Siblings, WholeNetwork
from pcdata.docface.tuning import _DROPS, PairSampler, tune
from pcdata.lab.evaluation.metrics import ErrorCurve
from pcdata.model.errors import PcdataError

SIZE, WIDTH = 16, 20


class Colours(Backbone):
    """Stands for a frozen model, whose features the tests make up."""

    def __init__(self):
        super().__init__(nn.Identity(), "paper", SIZE, torch.tensor(0.0), torch.tensor(1.0))

    def features(self, pixels):
        return pixels.flatten(1)[:, :WIDTH]


def made_up(subjects, each, nuisance, seed):
    """Identities, blurred along a few directions by `nuisance`."""
    owners, rng = np.repeat(subjects, each), np.random.default_rng(seed)
    values = np.random.default_rng(0).normal(size=(200, WIDTH))[owners]
    values += rng.normal(size=values.shape) * np.where(np.arange(WIDTH) < 3, nuisance, 0.3)
    table = np.stack([values, values], axis=1).astype(np.float32)
    return Inputs(table, np.arange(len(owners)), owners)


def pairs_of(subjects):
    return made_up(subjects, 5, 6, seed=1), made_up(subjects, 2, 0.3, seed=2)


def eer(siblings, ids, selfies):
    scores = siblings.embed("id", ids) @ siblings.embed("selfie", selfies).T
    same = ids.subjects[:, None] == selfies.subjects
    return ErrorCurve.of_scores(scores[same], scores[~same]).eer()


def weights(siblings):
    return torch.cat([values.flatten() for values in siblings.state_dict().values()])


def test_the_default_schedule_is_the_papers():
    tuning = Tuning()
    schedule = Schedule(tuning.steps, tuning.first_rate, _DROPS)
    assert (tuning.steps, tuning.batch_size, tuning.loss) == (800, 256, "mps")
    assert [schedule.rate(step) for step in (0, 499, 500, 799)] == [0.01, 0.01, 0.001, 0.001]


def test_a_batch_pairs_different_subjects_and_reaches_every_picture():
    ids, selfies = made_up(np.arange(9), 3, 1, 0), made_up(np.arange(11, 1, -1), 2, 1, 0)
    sampler, rng, seen = PairSampler(ids, selfies), np.random.default_rng(0), set()
    for _ in range(100):
        id_batch, selfie_batch = sampler.draw(5, rng)
        owners = ids.subjects[id_batch.rows].tolist()
        assert owners == selfies.subjects[selfie_batch.rows].tolist()
        assert len(set(owners)) == 5
        seen |= set(id_batch.rows)
    assert seen == set(np.flatnonzero(ids.subjects >= 2))
    assert len(sampler.draw(128, rng)[0]) == 7


def test_selfies_are_fused_by_their_average():
    result = fused(np.array([[1.0, 0], [0, 1], [0, -1]]), np.array([0, 0, 2]), 3)
    assert result[[0, 2]] == pytest.approx(np.array([[0.5**0.5, 0.5**0.5], [0, -1]]))
    assert np.isnan(result[1]).all()


def test_untuned_siblings_give_the_base_models_cosines():
    faces = made_up(np.arange(4), 1, 1, 0)
    ours = Siblings(Colours(), all_layers=False, shared=False).embed("id", faces)
    base = faces.table[:, 0, :SIZE] / np.linalg.norm(faces.table[:, 0, :SIZE], axis=1)[:, None]
    assert ours @ ours.T == pytest.approx(base @ base.T, abs=1e-6)


@pytest.mark.parametrize("loss", ["mps", "am-softmax", "l2-softmax"])
def test_training_lowers_the_errors_on_unseen_subjects(loss):
    seen, unseen = pairs_of(np.arange(80)), pairs_of(np.arange(80, 140))
    centred = tune(Colours(), *seen, Tuning(loss=loss, steps=1, learning_rate=1e-9))
    tuned = tune(Colours(), *seen, Tuning(loss=loss, steps=300))
    assert eer(tuned.weigh_hints(0), *unseen) < 0.8 * eer(centred.weigh_hints(0), *unseen)


@pytest.mark.parametrize("shared", [True, False])
def test_only_shared_networks_treat_both_sides_alike(shared):
    ids, selfies = pairs_of(np.arange(10))
    siblings = tune(Colours(), ids, selfies, Tuning(shared=shared, steps=5))
    assert np.array_equal(siblings.embed("id", ids), siblings.embed("selfie", ids)) == shared


def test_a_stopped_training_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    def stop(task, done, total):
        if done == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(descent, "SAVE_EVERY_S", 0)
    asked = Colours(), *pairs_of(np.arange(20)), Tuning(loss="am-softmax", steps=12, batch_size=8)
    checkpoint, steps = tmp_path / "state.safetensors", []
    with pytest.raises(KeyboardInterrupt):
        tune(*asked, checkpoint=checkpoint, progress=stop)
    resumed = tune(*asked, checkpoint=checkpoint, progress=lambda _, done, __: steps.append(done))
    assert steps == [7, 8, 9, 10, 11, 12]
    assert torch.equal(weights(resumed), weights(tune(*asked)))
    assert not torch.equal(weights(resumed), weights(tune(*asked, seed=1)))

    checkpoint.write_bytes(b"half a file")
    with pytest.raises(PcdataError, match="damaged"):
        tune(*asked, checkpoint=checkpoint)


def test_divergence_is_reported():
    ids, selfies = pairs_of(np.arange(4))
    ids.table[0] = np.nan
    with pytest.raises(PcdataError, match="--learning-rate"):
        tune(Colours(), ids, selfies, Tuning(steps=3))


@pytest.mark.parametrize("name", ["tiny_model", "dlib_weights"])
def test_every_layer_of_both_siblings_is_trained(name, request, blobs):
    found = request.getfixturevalue(name)
    source, size = (found, (112, 112)) if name == "tiny_model" else ("dlib", (150, 150))
    backbone, ids, selfies = load_backbone(source), blobs(4, 1, size), blobs(4, 1, size, seed=1)
    before = backbone.fingerprint()

    def trained(**options):
        tuning = Tuning(backbone=source, layers="all", margin=2, **options)
        siblings = tune(backbone, ids, selfies, tuning)
        embedded = siblings.embed("id", ids), siblings.embed("selfie", selfies)
        return siblings, mps_loss(*map(torch.from_numpy, embedded), 2)

    siblings, loss = trained(steps=3, learning_rate=2e-5)
    assert loss < trained(steps=1, learning_rate=1e-9)[1]
    assert backbone.fingerprint() == before
    copies = (branch.trunk.parameters() for branch in siblings.branches)
    for base, for_ids, for_selfies in zip(backbone.parameters(), *copies, strict=True):
        if base.ndim == 4:
            assert not torch.equal(base, for_ids) and not torch.equal(for_ids, for_selfies)


def test_a_large_batch_has_the_same_gradient_in_parts(tiny_model, blobs):
    branch = WholeNetwork(load_backbone(tiny_model))
    chips = torch.from_numpy(blobs(40, 1, (112, 112)).table)
    gradients = []
    for network in (branch.features, branch.trunk):
        branch.zero_grad()
        network(chips).square().mean().backward()
        gradients.append(next(branch.parameters()).grad.clone())
    assert torch.allclose(*gradients, rtol=1e-3, atol=1e-7)
