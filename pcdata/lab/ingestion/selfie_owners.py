"""Whose selfie a file is, by the name of its folder."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pcdata.lab.ingestion.listing import FoundFile
from pcdata.lab.ingestion.sources import NotTaken, plain_name
from pcdata.model.errors import PcdataError
from pcdata.store.store import Store
from pcdata.store.subject_table import subject_facts


class SelfieOwners:
    def __init__(self, store: Store, files: Iterable[FoundFile]) -> None:
        self._store, self._facts = store, subject_facts(store)
        self._withdrawn = store.journal.ledger().withdrawn_subjects
        if not self._facts:
            fix = f"Run `pcdata cards {store.argument}` first"
            raise PcdataError(f"The dataset has no subjects to link selfies to. {fix}.")
        self._top_names: dict[Path, set[str]] = defaultdict(set)
        for found in files:
            if found.member is not None:
                self._top_names[found.path].add(found.within.parts[0])

    def subject_id(self, found: FoundFile) -> str:
        names = self._names(found)
        ids = {self._id(name) for name in names}
        if ids & self._withdrawn:
            raise NotTaken("its subject has withdrawn")
        known = sorted(ids & self._facts.keys())
        if not known:
            raise NotTaken(f"no subject is named '{plain_name(names[0])}'; rename its folder")
        if len(known) > 1:
            raise NotTaken(f"both '{names[0]}' and '{names[1]}' are subjects; rename one")
        if not self._facts[known[0]].consent:
            raise NotTaken("the subject table gives no consent for its subject")
        return known[0]

    def _names(self, found: FoundFile) -> list[str]:
        """Its first folder under the path given, or else its own name; and that path's name."""
        *folders, _ = found.within.parts
        if found.member is None:
            given = found.path.absolute().parents[len(folders)].resolve().name
        elif folders and len(self._top_names[found.path]) == 1:  # a zipped folder
            given = folders.pop(0)
        else:
            given = found.path.stem
        if not folders and self._id(given) in self._facts:
            return [given]
        return [folders[0] if folders else found.within.stem, given]

    def _id(self, name: str) -> str:
        return self._store.subject_id(plain_name(name))
