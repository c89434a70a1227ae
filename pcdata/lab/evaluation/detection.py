"""Training and testing a detector of attacks, by the measures of ISO/IEC 30107-3."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcdata.biometrics.detector import Detector
from pcdata.biometrics.embedding import Embedder
from pcdata.biometrics.matcher import Faces
from pcdata.lab.evaluation import metrics
from pcdata.lab.evaluation.corpus import Corpus, group_names
from pcdata.lab.evaluation.protocols.folds import LEAVING_OUT, Division, divide
from pcdata.lab.evaluation.protocols.pairs import Population
from pcdata.lab.evaluation.results import Detection, DetectorRates
from pcdata.lab.evaluation.sources import Source
from pcdata.model.arrays import Array
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, track

BONA_FIDE = "bona fide"
APCER_TARGETS = ("0.1", "0.05", "0.01")
_TRUE_PORTRAIT = "foreign-signature"  # only its code is forged
_AT_ONCE = 2048


@dataclass(frozen=True)
class Verdicts:
    """A detector's answers, one to a row. A capture has a row for each fold that tests it."""

    probes: Array
    folds: Array
    subjects: Array
    kinds: Array
    """The kind of attack, or BONA_FIDE."""
    scores: Array
    called_attack: Array

    def take(self, rows: Array) -> "Verdicts":
        return Verdicts(**{name: column[rows] for name, column in vars(self).items()})

    def of_attacks(self, chosen: Array) -> "Verdicts":
        """Give some attacks with the bona fide captures. If every fold scored those, then only
        as the folds of these attacks did.
        """
        bona_fide = self.kinds == BONA_FIDE
        if len(np.unique(self.probes)) < len(self.probes):
            bona_fide &= np.isin(self.folds, np.unique(self.folds[chosen]))
        return self.take(chosen | bona_fide)

    def by_kind(self) -> dict[str, "Verdicts"]:
        kinds = sorted(set(self.kinds) - {BONA_FIDE})
        return {kind: self.of_attacks(self.kinds == kind) for kind in kinds}

    def answered(self) -> "Verdicts":
        return self.take(~np.isnan(self.scores))


def detect(
    detector: Detector,
    tested: Source,
    teachers: Source,
    protocol: str,
    folds: int,
    seed: int,
    progress: Progress,
) -> Verdicts:
    """Fit the detector on each fold's train subjects, and score the test subjects' captures."""
    corpus, taught = tested.corpus, teachers.corpus
    kinds, taught_kinds = attack_kinds(corpus), attack_kinds(taught)
    if not _is_attack(kinds[corpus.people.may_test]).any():
        raise PcdataError(
            f"{tested.store.root.name} has no accepted attacks among its {tested.origin} captures. "
            "Add forged cards or recaptures (`pcdata ingest --presentation`), or use --origin all."
        )
    faces = _embedded(detector, tested)
    taught_faces = faces if teachers is tested else _embedded(detector, teachers)
    divisions, parts = list(_divisions(protocol, corpus, taught, folds, seed)), []
    for each in track(divisions, "Training and scoring", len(divisions), progress):
        if detector.needs_training:
            rows = np.flatnonzero(
                each.train_probes & taught.people.may_train & (taught_kinds != "")
            )
            _check_both(taught_kinds[rows], f"train subjects ({each.name})")
            detector.fit(taught_faces.take(rows), _is_attack(taught_kinds[rows]))
        rows = np.flatnonzero(each.test_probes & corpus.people.may_test & (kinds != ""))
        scores, names = _scores(detector, faces, rows), np.full(len(rows), each.name, object)
        subjects = corpus.people.probe_subjects[rows]
        parts.append((rows, names, subjects, kinds[rows], scores, scores >= detector.threshold))
    verdicts = Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
    _check_both(verdicts.answered().kinds, "test subjects")
    return verdicts


def attack_kinds(corpus: Corpus) -> Array:
    """Name each capture's attack, as `morph`, `screen` or `morph, screen`; "" for one not used."""
    kinds = []
    for kind, shown in zip(corpus.columns["kind"], corpus.columns["presentation"], strict=True):
        words = [kind] * (kind != "genuine") + [shown] * (shown != "direct")
        kinds.append("" if kind == _TRUE_PORTRAIT else ", ".join(words) or BONA_FIDE)
    return np.array(kinds, object)


def summarise_detection(
    every: Verdicts, corpus: Corpus, seed: int, notes: list[str], **fields: Any
) -> Detection:
    """Work out the rates of each kind of attack, each fold and each group."""
    verdicts = every.answered()
    kinds = tuple(detector_rates(kind, some, seed) for kind, some in verdicts.by_kind().items())
    pooled = detector_rates("all attacks", verdicts, seed)
    groups = {facet: _groups(verdicts, facet, v, seed) for facet, v in corpus.labels.items()}
    failed = len(np.unique(every.probes[np.isnan(every.scores)]))
    people, is_unseen = corpus.people, ~np.isin(np.arange(len(corpus.probes)), every.probes)
    is_apart = ~people.within(people.is_test) & ~people.within(~people.is_test)
    is_apart |= fields["protocol"] == "k-fold"
    apart = (is_unseen & is_apart & people.may_test & (attack_kinds(corpus) != "")).sum()
    left_out = {"for getting no score": failed, "for showing a train and a test subject": apart}
    notes = notes + [f"Captures left out {why}: {n:,}." for why, n in left_out.items() if n]
    return Detection(
        **dict(_worst(kinds, pooled)),
        subjects=len(np.unique(verdicts.subjects)),
        failed=failed,
        kinds=kinds,
        pooled=pooled,
        folds=tuple(
            detector_rates(fold, verdicts.take(verdicts.folds == fold), seed)
            for fold in dict.fromkeys(verdicts.folds)
        ),
        groups={facet: parts for facet, parts in groups.items() if parts},
        seed=seed,
        notes=tuple(notes),
        **fields,
    )


def detector_rates(name: str, verdicts: Verdicts, seed: int) -> DetectorRates:
    """Work out the rates of some captures, with all their attacks pooled.

    A bona fide capture plays the part of a genuine pair, so APCER is an FMR and BPCER an FNMR.
    """
    is_bona_fide, subjects = verdicts.kinds == BONA_FIDE, verdicts.subjects
    attacks, bona_fide = (len(np.unique(verdicts.probes[s])) for s in (~is_bona_fide, is_bona_fide))
    wrong, rates, intervals = verdicts.called_attack == is_bona_fide, {}, {}
    for key, side in (("apcer", ~is_bona_fide), ("bpcer", is_bona_fide)):
        if side.any():
            rates[key] = float(wrong[side].mean())
            intervals[key] = metrics.share_interval(wrong[side], subjects[side], seed)
    if attacks and bona_fide:
        targets = [target for target in APCER_TARGETS if metrics.supports(attacks, target)]
        found = metrics.headline_rates(detection_curve(verdicts), targets)
        spreads = metrics.rate_intervals(
            -verdicts.scores, is_bona_fide, None, subjects, seed, targets
        )
        for key, theirs in [("d_eer", "eer"), *zip(targets, targets, strict=True)]:
            rates[key], intervals[key] = found[theirs], spreads[theirs]
    return DetectorRates(
        name=name,
        attacks=attacks,
        bona_fide=bona_fide,
        apcer=rates.get("apcer"),
        bpcer=rates.get("bpcer"),
        d_eer=rates.get("d_eer"),
        bpcer_at_apcer={target: rates.get(target) for target in APCER_TARGETS},
        intervals=intervals,
    )


def detection_curve(verdicts: Verdicts) -> metrics.ErrorCurve:
    """Give the APCER as the curve's FMR, and the BPCER as its FNMR."""
    is_bona_fide = verdicts.kinds == BONA_FIDE
    return metrics.ErrorCurve.of_scores(
        -verdicts.scores[is_bona_fide], -verdicts.scores[~is_bona_fide]
    )


def _worst(kinds: tuple[DetectorRates, ...], pooled: DetectorRates) -> DetectorRates:
    """The threshold that holds every kind within an APCER is the strictest kind's."""
    worst = max(kinds, key=lambda kind: kind.apcer or 0)
    at_apcer = {}
    for target in APCER_TARGETS:
        rates = [rate for kind in kinds if (rate := kind.bpcer_at_apcer[target]) is not None]
        at_apcer[target] = max(rates) if len(rates) == len(kinds) else None
    intervals = {key: pooled.intervals[key] for key in ("bpcer", "d_eer")}
    for key in ["apcer", *(target for target, rate in at_apcer.items() if rate is not None)]:
        lows, highs = zip(*(kind.intervals[key] for kind in kinds), strict=True)
        intervals[key] = max(lows), max(highs)
    changes = {"apcer": worst.apcer, "bpcer_at_apcer": at_apcer, "intervals": intervals}
    return pooled.model_copy(update={"name": worst.name, **changes})


def _groups(verdicts: Verdicts, facet: str, values: Array, seed: int) -> tuple[DetectorRates, ...]:
    """An instrument or a tool that no bona fide capture has is set against all of them."""
    names, group_of = group_names(facet, values[verdicts.probes])
    is_bona_fide = verdicts.kinds == BONA_FIDE
    if len(present := np.unique(group_of)) < 2:
        return ()
    if any(values[verdicts.probes[is_bona_fide]]):
        parts = {n: verdicts.take(group_of == n) for n in present}
    else:
        attacks = {n: (group_of == n) & ~is_bona_fide for n in present}
        parts = {n: verdicts.of_attacks(rows) for n, rows in attacks.items() if rows.any()}
    return tuple(detector_rates(names[n], some, seed) for n, some in parts.items())


def _divisions(
    protocol: str, corpus: Corpus, taught: Corpus, folds: int, seed: int
) -> Iterator[Division]:
    what = LEAVING_OUT.get(protocol, "device")
    people, teachers = (_leaving_out(each, what) for each in (corpus, taught))
    for each in divide(protocol, people, teachers, folds=folds, seed=seed):
        if what == "instrument":  # which only recaptures have: the rest stay as they are
            trained = teachers.within(each.train_subjects) & _is_direct(taught)
            tested = people.within(each.test_subjects) & (attack_kinds(corpus) == BONA_FIDE)
            trained, tested = trained | each.train_probes, tested | each.test_probes
            yield each._replace(train_probes=trained, test_probes=tested)
        else:
            yield each


def _leaving_out(corpus: Corpus, what: str) -> Population:
    names = corpus.columns[what]
    names = np.where(_is_direct(corpus), "", names) if what == "instrument" else names
    return replace(corpus.people, devices=names)


def _is_direct(corpus: Corpus) -> Array:
    return corpus.columns["presentation"] == "direct"


def _is_attack(kinds: Array) -> Array:
    return ~np.isin(kinds, ["", BONA_FIDE])


def _check_both(kinds: Array, whose: str) -> None:
    for lacking, found in (
        ("attack", _is_attack(kinds)),
        ("bona fide capture", kinds == BONA_FIDE),
    ):
        if not found.any():
            fix = "Capture more of their cards, or use --protocol k-fold"
            raise PcdataError(f"The {whose} have no {lacking} that could be used. {fix}.")


def _embedded(detector: Detector, source: Source) -> Faces:
    faces, embedder = source.corpus.probes, detector.embedder
    return source.cache.embed(faces, embedder) if isinstance(embedder, Embedder) else faces


def _scores(detector: Detector, faces: Faces, rows: Array) -> Array:
    scores = np.empty(len(rows))
    for start in range(0, len(rows), _AT_ONCE):
        some = faces.take(rows[start : start + _AT_ONCE])
        given = np.asarray(detector.score(some), float)
        if given.shape != (len(some),) or np.isinf(given).any():
            name = type(detector).__name__
            raise PcdataError(f"{name}.score must give one finite number, or NaN, for each face.")
        scores[start : start + _AT_ONCE] = given
    return scores
