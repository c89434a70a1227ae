"""The protocols. Each makes folds, whose train and test subjects never overlap."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcdata.lab.evaluation.protocols.pairs import Pairs, Population, all_pairs, balanced_pairs
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError

DEFAULT_PROTOCOL = "all-pairs"
MOST_TEST_PAIRS = 2_000_000
_MOST_TRAIN_PAIRS = 20_000


@dataclass(frozen=True)
class Fold:
    name: str
    train: Pairs
    test: Pairs
    is_sampled: bool
    """Whether impostor pairs were left out to stay within the limit."""


class _Division(NamedTuple):
    name: str
    is_test: Array  # for each subject
    may_train: Array  # for each probe
    may_test: Array


def make_folds(
    protocol: str,
    people: Population,
    *,
    folds: int = 5,
    seed: int = 0,
    most_pairs: int = MOST_TEST_PAIRS,
    most_train_pairs: int = _MOST_TRAIN_PAIRS,
) -> list[Fold]:
    if protocol not in PROTOCOLS:
        raise PcdataError(f"There is no protocol '{protocol}'. Use: {', '.join(PROTOCOLS)}.")
    divide, pair_up = PROTOCOLS[protocol]
    divisions = list(divide(people, folds, np.random.default_rng(seed)))
    made = []
    for number, division in enumerate(divisions):
        rng = np.random.default_rng([seed, number])
        learning = _rows(people, ~division.is_test, division.may_train, "train", division.name)
        testing = _rows(people, division.is_test, division.may_test, "test", division.name)
        most = most_pairs // len(divisions) if pair_up is all_pairs else 2**62
        train = balanced_pairs(people, *learning, most_train_pairs, rng)
        test = pair_up(people, *testing, most, rng)
        made.append(Fold(division.name, train, test, len(testing[0]) * len(testing[1]) > most))
    return made


def _own_split(people: Population, folds: int, rng: np.random.Generator) -> Iterator[_Division]:
    yield _Division("split", people.is_test, people.may_train, people.may_test)


def _k_folds(people: Population, folds: int, rng: np.random.Generator) -> Iterator[_Division]:
    captured = np.unique(people.probe_subjects[people.may_test])
    if folds < 2:
        raise PcdataError("k-fold needs at least 2 folds. Raise --folds.")
    if len(captured) < 2 * folds:
        raise PcdataError(
            f"{folds} folds need {2 * folds} subjects with accepted captures, and there are "
            f"{len(captured)}. Lower --folds, or capture more subjects."
        )
    rest = np.setdiff1d(np.arange(len(people.is_test)), captured)
    place = np.argsort(np.concatenate([rng.permutation(captured), rng.permutation(rest)]))
    for fold in range(folds):
        is_test = place % folds == fold
        yield _Division(f"fold {fold + 1}", is_test, people.may_train, people.may_test)


def _each_device(people: Population, folds: int, rng: np.random.Generator) -> Iterator[_Division]:
    """An unknown device may be the one left out, so its captures are not used."""
    known = people.devices != ""
    tested = people.may_test & known & people.is_test[people.probe_subjects]
    if len(set(people.devices[known & (people.may_train | people.may_test)])) < 2:
        fix = "Name each batch's device with `pcdata ingest --device`"
        raise PcdataError(f"Leaving a device out needs captures from two named devices. {fix}.")
    if not tested.any():
        raise PcdataError("No test subject was captured with a named device. Capture their cards.")
    for device in sorted(set(people.devices[tested])):
        its_own = people.devices == device
        may_train = people.may_train & known & ~its_own
        yield _Division(f"without {device}", people.is_test, may_train, tested & its_own)


def _rows(
    people: Population, subjects: Array, allowed: Array, side: str, fold: str
) -> tuple[Array, Array]:
    """The references and probes of these subjects, which must be enough to make impostor pairs."""
    references = np.flatnonzero(np.isin(people.reference_subjects, np.flatnonzero(subjects)))
    owners = np.unique(people.reference_subjects[references])
    probes = np.flatnonzero(np.isin(people.probe_subjects, owners) & allowed)
    where = "" if fold == "split" else f" ({fold})"
    if len(owners) < 2:
        fix = "Add subjects, change `split` in the recipe, or use --protocol k-fold"
        raise PcdataError(f"Evaluation needs 2 {side} subjects, not {len(owners)}{where}. {fix}.")
    if not len(probes):
        fix = "Photograph their cards, then run `pcdata ingest` and `pcdata build`"
        raise PcdataError(f"No {side} subject has an accepted capture{where}. {fix}.")
    return references, probes


PROTOCOLS: dict[str, tuple[Callable[..., Iterator[_Division]], Callable[..., Pairs]]] = {
    "all-pairs": (_own_split, all_pairs),
    "paper": (_own_split, balanced_pairs),
    "k-fold": (_k_folds, all_pairs),
    "leave-device-out": (_each_device, all_pairs),
}
