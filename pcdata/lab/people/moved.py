"""Originals that were moved or replaced in the folder of faces after they were stored."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from pcdata.lab.people.doubt import Doubt, command
from pcdata.model.records import OriginalRecord
from pcdata.store.store import Store


def moved_original(
    store: Store, original: OriginalRecord, file: str, filed_as: str, in_folder: Collection[str]
) -> Doubt:
    """For a stored picture that lies under another name. `in_folder` holds subjects' ids."""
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
    """Files that hold another picture than at first. `in_folder` holds originals' ids."""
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
