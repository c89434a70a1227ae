"""Subjects who may be one person: twins, who share a picture, and namesakes, who share a name."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from pcdata.model.arrays import Image
from pcdata.model.base import Frozen
from pcdata.model.events import TwinSuspected
from pcdata.model.progress import Progress
from pcdata.model.records import OriginalRecord
from pcdata.model.shell import quoted
from pcdata.store.store import Store

_COPIES = "originals that are one picture"


class Doubt(Frozen):
    kind: Literal["twin", "namesake", "moved", "replaced", "selfie", "portrait"]
    subject: str
    """The newcomer, or the subject whom the picture is filed under."""
    other: str | None = None
    """The subject whom they may be."""
    pictures: tuple[str, ...] = ()
    sample_id: str | None = None
    text: str
    answers: dict[str, str]
    """For each thing that may be true, the command that says so."""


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
    """List the pairs of originals' ids that are one picture. Only the new ones are looked at."""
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
) -> dict[str, Image]:
    """Give the `face_chip` of each of the dataset's originals."""
    from pcdata.biometrics.same_picture import face_chip
    from pcdata.lab.people.looks import described, faces_of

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


def moved_original(
    store: Store, original: OriginalRecord, file: str, filed_as: str, in_folder: Collection[str]
) -> Doubt:
    """Ask about a stored picture under another name. `in_folder` holds subjects' ids."""
    owner = store.subjects[original.subject_id].name
    new = [] if store.subject_id(filed_as) in store.subjects else ["--new"]
    answers = {}
    if original.subject_id not in in_folder:
        answers["One person"] = command(store, "rename" if new else "merge", owner, filed_as)
    else:
        answers["One person"] = command(store, "merge", filed_as, owner, *new)
    answers[f"It shows {filed_as}"] = command(store, "give", original.original_id, filed_as, *new)
    answers[f"It shows {owner}"] = command(store, "give", original.original_id, owner)
    return Doubt(
        kind="moved",
        subject=filed_as,
        other=owner,
        pictures=(file, original.name),
        text=f"{file} is stored already as {original.name}, and stays with {owner}.",
        answers=answers,
    )


def replaced_originals(
    store: Store,
    originals: Mapping[str, OriginalRecord],
    in_folder: Collection[str],
    copies: list[list[str]],
) -> list[Doubt]:
    """Ask about files that hold another picture than at first. `in_folder` holds originals' ids."""
    by_file = defaultdict(list)
    for original in originals.values():
        by_file[original.subject_id, original.name].append(original.original_id)
    assigned, same = store.people().assigned, set(map(frozenset, copies))
    return [
        _replaced(store, originals[old], new)
        for keys in by_file.values()
        for new in keys
        for old in keys
        if new in in_folder and old not in in_folder
        if not (old in assigned or new in assigned or frozenset({old, new}) in same)
    ]


def _replaced(store: Store, old: OriginalRecord, new: str) -> Doubt:
    name = store.subjects[old.subject_id].name
    return Doubt(
        kind="replaced",
        subject=name,
        pictures=(old.name,),
        text=f"{old.name} was replaced by another picture. Both are filed under {name}, and any "
        "card of the first still shows it.",
        answers={
            f"Both show {name}": command(store, "give", new, name),
            "The first is somebody else": command(store, "give", old.original_id, "WHO"),
            "The second is somebody else": command(store, "give", new, "WHO"),
        },
    )


def namesake(name: str, number: int) -> str:
    """Name the second, third or later person who came under one name."""
    return name if number == 1 else f"{name}~{number}"


def command(store: Store, action: str, *words: str) -> str:
    """Write a `pcdata subjects` command, ready to be pasted."""
    return " ".join(["pcdata subjects", store.argument, action, *map(quoted, words)])
