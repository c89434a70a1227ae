"""The protocols. Each makes folds, whose train and test subjects never overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from pcdata.lab.evaluation.protocols.pairs import Pairs, Population, all_pairs, balanced_pairs
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError

DEFAULT_PROTOCOL, EVERYONE = "all-pairs", "everyone"
LEAVING_OUT = {f"leave-{what}-out": what for what in ("device", "printer", "instrument")}
PROTOCOLS = (DEFAULT_PROTOCOL, "paper", "k-fold", EVERYONE, *LEAVING_OUT)
MOST_TEST_PAIRS = 2_000_000
MOST_TRAIN_PAIRS = 20_000
NO_LIMIT = 2**62

_HOW_TO_NAME = {
    "device": "Name each batch's device with `pcdata ingest --device`",
    "printer": "Name each run's printer with `pcdata cards --printer`",
    "instrument": "Name each recapture's instrument with `pcdata ingest --instrument`",
}


class Division(NamedTuple):
    """The subjects and the probes on each side of a fold."""

    name: str
    train_subjects: Array
    train_probes: Array
    test_subjects: Array
    test_probes: Array


@dataclass(frozen=True)
class Fold:
    division: Division
    train: Pairs
    test: Pairs
    is_sampled: bool
    """Whether impostor pairs were left out to stay within the limit."""
    train_subjects: int

    @property
    def name(self) -> str:
        return self.division.name


def make_folds(
    protocol: str,
    people: Population,
    teachers: Population | None = None,
    *,
    folds: int = 5,
    seed: int = 0,
    most_pairs: int = MOST_TEST_PAIRS,
    most_train_pairs: int = MOST_TRAIN_PAIRS,
) -> list[Fold]:
    """Pair the faces of each fold. Train pairs are of `teachers`, if that is another dataset."""
    teachers = teachers or people
    divisions = divide(protocol, people, teachers, folds=folds, seed=seed)
    pair_up = balanced_pairs if protocol == "paper" else all_pairs
    most = most_pairs // len(divisions) if pair_up is all_pairs else NO_LIMIT
    made = []
    for number, each in enumerate(divisions):
        rng, train = np.random.default_rng([seed, number]), Pairs(*np.empty((3, 0), np.int32))
        if protocol != EVERYONE:
            allowed = each.train_probes & teachers.may_train
            learning = _rows(teachers, each.train_subjects, allowed, "train", each.name)
            train = balanced_pairs(teachers, *learning, most_train_pairs, rng)
        testing = _rows(
            people, each.test_subjects, each.test_probes & people.may_test, "test", each.name
        )
        test = pair_up(people, *testing, most, rng)
        taught = len(np.unique(teachers.probe_subjects[train.probes]))
        made.append(Fold(each, train, test, len(testing[0]) * len(testing[1]) > most, taught))
    return made


def divide(
    protocol: str, people: Population, teachers: Population, *, folds: int, seed: int
) -> list[Division]:
    """Say who is trained on and who is tested. A picture of people on both sides is on neither."""

    def division(name: str, train: Array, test: Array) -> Division:
        return Division(name, train, teachers.within(train), test, people.within(test))

    check_protocol(protocol)
    if protocol == "k-fold":
        fold_of = _fold_numbers(people, folds, np.random.default_rng(seed))
        return [division(f"fold {n + 1}", fold_of != n, fold_of == n) for n in range(folds)]
    if protocol == EVERYONE:
        return [division(EVERYONE, np.zeros_like(teachers.is_test), np.ones_like(people.is_test))]
    split = division("split", ~teachers.is_test, people.is_test)
    if protocol in LEAVING_OUT:
        return list(_leaving_out(LEAVING_OUT[protocol], split, people, teachers))
    return [split]


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise PcdataError(f"There is no protocol '{protocol}'. Use: {', '.join(PROTOCOLS)}.")


def _fold_numbers(people: Population, folds: int, rng: np.random.Generator) -> Array:
    """For each subject. People who share a picture stay together, as far as even folds allow."""
    captured = np.unique(people.probe_subjects[people.may_test])
    if folds < 2:
        raise PcdataError("k-fold needs at least 2 folds. Raise --folds.")
    if len(captured) < 2 * folds:
        raise PcdataError(
            f"{folds} folds need {2 * folds} subjects with accepted captures, and there are "
            f"{len(captured)}. Lower --folds, or capture more subjects."
        )
    count = len(people.is_test)
    rest = np.setdiff1d(np.arange(count), captured)
    place = np.argsort(np.concatenate([rng.permutation(captured), rng.permutation(rest)]))
    if not len(people.pictured):
        return place % folds
    probes, shown = people.pictured.T
    ends = place[people.probe_subjects[probes]], place[shown]
    links = csr_array((np.ones(len(shown)), ends), shape=(count, count))
    circles, circle_of = connected_components(links, directed=False)
    order = reverse_cuthill_mckee(links)  # which puts linked people close together
    order = order[np.argsort(rng.permutation(circles)[circle_of[order]], kind="stable")]
    captured_so_far = np.cumsum(order < len(captured))
    fold_of = np.maximum(captured_so_far - 1, 0) * folds // len(captured)
    return fold_of[np.argsort(order)][place]


def _leaving_out(
    what: str, split: Division, people: Population, teachers: Population
) -> Iterator[Division]:
    """An unknown device may be the one left out, so its captures are not used."""
    tested = set(people.devices[split.test_probes & people.may_test]) - {""}
    if len({*people.devices[people.may_test], *teachers.devices[teachers.may_train]} - {""}) < 2:
        fix = _HOW_TO_NAME[what]
        raise PcdataError(f"Leaving one {what} out needs captures from two named {what}s. {fix}.")
    if not tested:
        raise PcdataError(f"No test subject was captured with a named {what}. Capture their cards.")
    for name in sorted(tested):
        yield split._replace(
            name=f"without {name}",
            train_probes=split.train_probes & ~np.isin(teachers.devices, ["", name]),
            test_probes=split.test_probes & (people.devices == name),
        )


def _rows(
    people: Population, subjects: Array, allowed: Array, side: str, fold: str
) -> tuple[Array, Array]:
    """The references and probes of these subjects, which must be enough to make impostor pairs."""
    references = np.flatnonzero(np.isin(people.reference_subjects, np.flatnonzero(subjects)))
    owners = np.unique(people.reference_subjects[references])
    probes = np.flatnonzero(np.isin(people.probe_subjects, owners) & allowed)
    where = "" if fold in ("split", EVERYONE) else f" ({fold})"
    if len(owners) < 2:
        fix = "Add subjects, change `split` in the recipe, or use --protocol k-fold or everyone"
        raise PcdataError(f"Evaluation needs 2 {side} subjects, not {len(owners)}{where}. {fix}.")
    if not len(probes):
        fix = "Photograph their cards, then run `pcdata ingest` and `pcdata build`"
        raise PcdataError(f"No {side} subject has an accepted capture{where}. {fix}.")
    return references, probes
