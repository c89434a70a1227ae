"""Subjects who may be one person: twins, who share a picture, and namesakes, who share a name."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from pcdata.lab.people.doubt import Doubt, command
from pcdata.model.events import TwinSuspected
from pcdata.model.progress import Progress
from pcdata.model.records import OriginalRecord
from pcdata.store.store import Store

if TYPE_CHECKING:
    from pcdata.model.arrays import Image

_COPIES = "originals that are one picture"


def namesake(name: str, number: int) -> str:
    """What the second, third or later person who came under one name is called."""
    return name if number == 1 else f"{name}~{number}"


def find_twins(store: Store, jobs: int | None, progress: Progress) -> list[Doubt]:
    """Put each newcomer in their twin's split, and return the pairs that nobody has answered.

    The caller holds the store's lock.
    """
    originals, shared = store.originals.all(), {}
    for pair in same_originals(store, originals, jobs, progress):
        pictures = [originals[key] for key in pair]
        if pictures[0].subject_id != pictures[1].subject_id:
            shared[frozenset(picture.subject_id for picture in pictures)] = pictures
    for pair_of_subjects in shared:
        suspect_twins(store, pair_of_subjects)
    people = store.people()
    pairs = {frozenset(pair): pair for pair in people.suspected.items()}
    for unlinked in shared.keys() - pairs.keys() - people.different:
        pairs[unlinked] = (min(unlinked), max(unlinked))
    with_originals = {original.subject_id for original in originals.values()}
    doubts = [
        _doubt(store, newcomer, twin, shared.get(key, []), with_originals)
        for key, (newcomer, twin) in pairs.items()
        if newcomer in store.subjects and twin in store.subjects and not key & people.withdrawn
    ]
    return sorted(doubts, key=lambda doubt: doubt.text)


def suspect_twins(store: Store, pair: Iterable[str]) -> None:
    """Keep two subjects in the split of the one who came first, unless they are known to differ."""
    people, pair = store.people(), frozenset(pair)
    if pair in people.different or pair & people.withdrawn:
        return
    first, later = sorted(pair, key=lambda key: store.subjects[key].position)
    # One who follows a twin already brings that twin along.
    if (leader := people.split_leader(later)) != people.split_leader(first):
        store.journal.append(TwinSuspected(subject_id=leader, twin_id=first))


def same_originals(
    store: Store, originals: Mapping[str, OriginalRecord], jobs: int | None, progress: Progress
) -> list[list[str]]:
    """Pairs of ids among all the dataset's originals. Only the new ones are looked at."""
    checked, pairs = store.index.note(_COPIES) or ([], [])
    pairs = [pair for pair in pairs if all(key in originals for key in pair)]
    if new := originals.keys() - set(checked):
        from pcdata.biometrics.same_picture import same_pictures

        chips = original_chips(store, originals, jobs, progress)
        keys = list(chips)
        if positions := [at for at, key in enumerate(keys) if key in new]:
            found = same_pictures(list(chips.values()), positions)
            pairs += [[keys[first], keys[second]] for first, second in found]
        with store.index.transaction():
            store.index.set_note(_COPIES, (list(originals), pairs))
    return pairs


def original_chips(
    store: Store, originals: Mapping[str, OriginalRecord], jobs: int | None, progress: Progress
) -> dict[str, "Image"]:
    """The `face_chip` of each of the dataset's originals."""
    from pcdata.biometrics.same_picture import face_chip
    from pcdata.lab.people.faces import described, faces_of

    return described(store, "chips", face_chip, faces_of(store, originals.values()), jobs, progress)


def _doubt(
    store: Store, newcomer: str, twin: str, pictures: list[OriginalRecord], with_originals: set[str]
) -> Doubt:
    name, other = store.subjects[newcomer].name, store.subjects[twin].name
    files = tuple(each.name for each in sorted(pictures, key=lambda o: o.subject_id == twin))
    # A file that is stored already is not stored again, which leaves its newcomer with none.
    is_namesake = not files and newcomer in with_originals
    if files:
        finding = f"{name} and {other} have the same picture ({' and '.join(files)})"
    elif is_namesake:
        finding = f"{name} may be {other}, but came with another picture and is kept apart"
    else:
        finding = f"{name} and {other} came with the same picture"
    split = store.subjects[newcomer].split(store.recipe.split)
    return Doubt(
        kind="namesake" if is_namesake else "twin",
        subject=name,
        other=other,
        pictures=files,
        text=f"{finding}. Both are in the {split} split until you answer.",
        answers={
            "One person": command(store, "merge", name, other),
            "Two people": command(store, "differ", name, other),
        },
    )
