"""Keeping the people who share a picture in one split.

A split is for good, unless it was drawn while a row of the table of pictures was faulty. That row
may hide who belongs together, so such a split may be drawn again when it is corrected.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from pcdata.lab.issuing.pictures import picture_rows
from pcdata.model.events import SplitsDrawn
from pcdata.model.ids import digest
from pcdata.model.recipe import SplitSettings
from pcdata.model.records import SubjectRecord
from pcdata.model.terms import Split
from pcdata.store.store import Store, subject_key


def add_subjects(store: Store, names: Collection[str]) -> dict[str, SubjectRecord]:
    """Record those who are new, in the split of everyone whom they share a picture with."""
    joining = store.newcomers(names)
    rows = picture_rows(store, names) if joining else []
    if any(row.fault() for row in rows):
        may_move = {*store.people().may_move, *(each.subject_id for each in joining)}
        store.journal.append(SplitsDrawn(may_move=sorted(may_move)))
    given = draw_splits(store.recipe.split, joining, _splits(store), [row.people for row in rows])
    return store.add_subjects({name: given.get(store.subject_id(name)) for name in names})


def redraw_splits(store: Store) -> list[str]:
    """Mend the splits that a corrected row shows to be wrong, and name those who moved."""
    people = store.people()
    if not people.may_move:
        return []
    rows, before = picture_rows(store), _splits(store)
    links = [set(map(people.split_leader, row.people)) & before.keys() for row in rows]
    forged = {key for card in store.cards.all().values() if card.donor_id for key in card.people}
    free = (people.may_move & before.keys()) - forged - people.suspected.keys()
    splits: dict[str, Split | None] = {}
    if any(link & free and len({before[key] for key in link}) > 1 for link in links):
        joining = [store.subjects[key].model_copy(update={"given_split": None}) for key in free]
        settled = {key: split for key, split in before.items() if key not in free}
        splits = {key: None for key in free if store.subjects[key].given_split}
        splits |= draw_splits(store.recipe.split, joining, settled, links)
        splits = {key: new for key, new in splits.items() if new != store.subjects[key].given_split}
    may_move = sorted(people.may_move) if any(row.fault() for row in rows) else []
    if splits or not may_move:
        store.journal.append(SplitsDrawn(splits=splits, may_move=may_move))
    moved = (key for key, split in _splits(store).items() if split != before[key])
    return sorted(store.subjects[key].name for key in moved)


def in_neither_split(store: Store) -> list[str]:
    """Name the pictures whose people are in different splits."""
    pictures = store.pictures.all().values()
    split = _splits(store) if pictures else {}
    return sorted({p.name for p in pictures if len({split[key] for key in p.people}) > 1})


def draw_splits(
    settings: SplitSettings,
    joining: Iterable[SubjectRecord],
    settled: Mapping[str, Split],
    links: list[set[str]],
) -> dict[str, Split]:
    """Give a split to those who need another than the recipe's rule may give, by their ids.

    Args:
        settings: The recipe's.
        joining: Those who have no split yet.
        settled: Everybody else's split.
        links: The ids of the people in each picture.
    """
    order = sorted(joining, key=lambda each: digest(settings.seed, subject_key(each.name)))
    by_rule = {each.subject_id: each.split(settings) for each in order}
    given: dict[str, Split] = {}
    free = []
    for group in _linked(list(by_rule), links):
        if earlier := sorted(k for link in links if link & group for k in link & settled.keys()):
            given |= dict.fromkeys(group, Counter(settled[k] for k in earlier).most_common(1)[0][0])
        else:
            free.append(group)
    alone = [key for group in free if len(group) == 1 for key in group]
    if not (groups := [group for group in free if len(group) > 1]):
        return given
    share = settings.test_fraction
    owed = share * sum(map(len, groups))  # people, to the test split
    for group in groups:
        is_test = len(group) < 2 * owed and len(group) <= owed + share * len(alone) + 1
        given |= dict.fromkeys(group, "test" if is_test else "train")
        owed -= len(group) * is_test
    # One large group goes to training whole, so those who share nothing make up the share.
    everybody = list({**settled, **by_rule, **given}.values())
    lacking = max(0, round(share * len(everybody)) - everybody.count("test"))
    tested = [key for key in alone if by_rule[key] == "train"][:lacking]
    smallest = min(free, key=len)
    if not tested and "test" not in everybody and 2 * len(smallest) <= len(everybody):
        tested = list(smallest)  # too many are better than none
    return given | dict.fromkeys(tested, "test")


def _linked(people: list[str], links: list[set[str]]) -> list[set[str]]:
    """The groups that chains of shared pictures make of these people, in their order."""
    group_of = {key: {key} for key in people}
    for together in links:
        joined = set().union(*(group_of[key] for key in together if key in group_of))
        group_of |= dict.fromkeys(joined, joined)
    return list({id(group): group for group in group_of.values()}.values())


def _splits(store: Store) -> dict[str, Split]:
    return {key: each.split(store.recipe.split) for key, each in store.subjects.all().items()}
