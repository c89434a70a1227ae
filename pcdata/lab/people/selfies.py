"""Selfies that look like somebody other than the subject whom they are filed under."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pcdata.lab.people.twins import Doubt, command
from pcdata.model.progress import Progress, silent
from pcdata.model.sample import Sample
from pcdata.store.store import Store

if TYPE_CHECKING:
    from pcdata.biometrics.same_person import Looks


@dataclass(frozen=True)
class _Compared:
    """A selfie, and its distances from the originals."""

    selfie: Sample
    owner: str
    from_own: float
    nearest: str
    from_nearest: float
    looks: "Looks"


def misfiled_selfies(
    store: Store, *, jobs: int | None = None, progress: Progress = silent
) -> list[Doubt]:
    """List the selfies that are likely somebody else's, less those that a person has placed."""
    ledger, doubts = store.journal.ledger(), []
    for each in _compare(store, None, jobs, progress):
        is_placed = ledger.identity(each.selfie.source_sha256) in ledger.people.assigned
        if is_placed or (each.selfie.decided and each.selfie.status == "rejected"):
            continue
        if each.looks.is_nearer(each.from_nearest, each.from_own):
            doubts.append(_doubt(store, each, each.nearest))
        elif each.looks.unlike < each.from_own < float("inf"):
            doubts.append(_doubt(store, each, None))
    return doubts


def selfies_like(
    store: Store, subject_id: str, *, jobs: int | None = None, progress: Progress = silent
) -> list[Doubt]:
    """List the selfies filed under others that look more like this subject than like them."""
    return [
        _doubt(store, each, subject_id)
        for each in _compare(store, subject_id, jobs, progress)
        if each.from_nearest < min(each.looks.alike, each.from_own)
    ]


def _compare(
    store: Store, only_with: str | None, jobs: int | None, progress: Progress
) -> Iterator[_Compared]:
    """Each selfie that shows a face, with the nearest of all subjects or with just that one."""
    selfies = {s.sample_id: s for s in store.index.samples(role="selfie") if s.subject}
    faces = {
        key: (store.root / s.face, s.landmarks)
        for key, s in selfies.items()
        if s.face and s.landmarks
    }
    if not faces:
        return
    from pcdata.biometrics.same_person import best_looks
    from pcdata.lab.people.looks import described, faces_of

    looks, originals = best_looks(), store.originals.all()
    known, probes = (
        described(store, f"{name}-{looks.name}", looks.describe, group, jobs, progress)
        for name, group in (("originals", faces_of(store, originals.values())), ("selfies", faces))
    )
    owners = np.array([originals[key].subject_id for key in known], str)
    candidates = np.flatnonzero(owners == only_with) if only_with else np.arange(len(owners))
    if not candidates.size:
        return
    gallery = np.array(list(known.values()))
    squares = (gallery**2).sum(axis=1)
    for key, probe in probes.items():
        distances = np.sqrt((squares - 2 * (gallery @ probe) + probe @ probe).clip(0))
        owner = store.subject_id(str(selfies[key].subject))
        own = distances[owners == owner].min(initial=np.inf)
        best = candidates[distances[candidates].argmin()]
        yield _Compared(selfies[key], owner, own, str(owners[best]), distances[best], looks)


def _doubt(store: Store, compared: _Compared, likely: str | None) -> Doubt:
    selfie, name = compared.selfie, store.subjects[compared.owner].name
    other = store.subjects[likely].name if likely else None
    finding = f"looks like {other}" if other else "does not look like them"
    return Doubt(
        kind="selfie",
        subject=name,
        other=other,
        pictures=(selfie.source,),
        sample_id=selfie.sample_id,
        text=f"The selfie {selfie.source}, filed under {name}, {finding}.",
        answers={
            f"It is {who or 'somebody else'}": command(
                store, "give", selfie.sample_id, who or "WHO"
            )
            for who in (other, name)
        },
    )
