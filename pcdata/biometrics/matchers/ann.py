"""The paper's network (section 3.3), trained by scikit-learn and run from plain arrays."""

import numpy as np

from pcdata.biometrics.matcher import Matcher, Training
from pcdata.biometrics.template_layout import GEOMETRY, HOG, LBP, TEMPLATE_SIZE
from pcdata.model.arrays import Array

HIDDEN_LAYERS = (300, 400, 200, 100)
EPOCHS = 20
# Once held-back pairs are called rightly with 99% confidence, more epochs only stretch the scores.
_SOLVED_LOSS = 0.01
_LEARNED_LOSS, _PATIENCE = 0.1, 3  # below this loss, so many epochs with no gain end the training
_MOST_PAIRS = 4000
_LEAST_STEPS = 40  # in an epoch: so deep a sigmoid network needs some hundreds to start learning
_BATCH = 64

_SCALE = np.empty(TEMPLATE_SIZE, np.float32)
_SCALE[GEOMETRY], _SCALE[HOG], _SCALE[LBP] = 0.015, 0.1, 0.05


class AnnMatcher(Matcher):
    """The score is the log-odds of a match, which keeps apart what a probability would round to 1.

    The best epoch is the one with the least loss on a fifth of the train subjects, held back.
    Training ends early once they have nothing more to gain.
    """

    def fit(self, training: Training) -> None:
        from sklearn.neural_network import MLPClassifier
        from threadpoolctl import threadpool_limits

        training, rng = training.with_templates(), np.random.default_rng(training.seed)
        inputs, genuine = network_input(*training.template_pairs()), training.genuine
        taught, checked = _hold_back_subjects(training, rng)
        batch = int(np.clip(len(taught) // _LEAST_STEPS, 1, _BATCH))
        network = MLPClassifier(
            HIDDEN_LAYERS, "logistic", batch_size=batch, random_state=training.seed % 2**32
        )
        losses = []
        for epoch in range(EPOCHS):
            with threadpool_limits(1):  # on such small batches, more threads only wait
                network.partial_fit(inputs[taught], genuine[taught], classes=[False, True])
            arrays = {f"weights{n}": layer.copy() for n, layer in enumerate(network.coefs_)}
            arrays |= {f"biases{n}": layer.copy() for n, layer in enumerate(network.intercepts_)}
            wrong_way = np.where(genuine[checked], -1, 1) * _forward(arrays, inputs[checked])
            losses.append(np.logaddexp(0, wrong_way).mean())
            best, least = int(np.argmin(losses)), min(losses)
            if best == epoch:
                self.arrays = arrays
            if least < _SOLVED_LOSS or (least < _LEARNED_LOSS and epoch - best >= _PATIENCE):
                break

    def score(self, reference: Array, probes: Array) -> Array:
        return _forward(self.fitted(), network_input(reference, probes))


def network_input(references: Array, probes: Array) -> Array:
    """Equation 3, with the `min` that its text describes."""
    return np.minimum(1, np.abs(probes - references) / _SCALE, dtype=np.float32)


def _forward(arrays: dict[str, Array], values: Array) -> Array:
    for layer in range(len(HIDDEN_LAYERS) + 1):
        if layer:
            values = 0.5 + 0.5 * np.tanh(0.5 * values)  # the sigmoid, which cannot overflow so
        values = values @ arrays[f"weights{layer}"] + arrays[f"biases{layer}"]
    return values[:, 0]


def _hold_back_subjects(training: Training, rng: np.random.Generator) -> tuple[Array, Array]:
    """Pairs to learn from and pairs to choose the epoch by; the same, if subjects are few."""
    subjects = training.probe_subjects[training.probe_rows]
    people = rng.permutation(np.unique(subjects))
    held = np.isin(subjects, people[: len(people) // 5])
    taught, checked = (rng.permutation(np.flatnonzero(m))[:_MOST_PAIRS] for m in (~held, held))
    return taught, checked if len(checked) else taught
