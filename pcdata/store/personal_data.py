"""The register of all that holds personal data beside the store's own shelves.

Whoever writes such a file takes its place from here, and erasure and `fsck` go by the same list.
A folder in the cache that is not listed is taken to show everybody, and is erased whole.
"""

from enum import Enum
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

# What an erasure must delete of it: the files named after a card, the files named after a source
# or an original, all of it, or what its own eraser says.
Scope: TypeAlias = Literal["card", "picture", "everybody", "own eraser"]
Erasure: TypeAlias = Literal["withdrawal", "forgetting"]


class _Place(NamedTuple):
    path: str
    scope: Scope


class Derived(_Place, Enum):
    """What pcdata makes from faces, by its path within the dataset."""

    REFERENCES = "cache/references", "card"
    THUMBNAILS = "cache/thumbnails", "card"
    PRINTED = "cache/printed", "card"
    PREVIEWS = "cache/previews", "picture"
    PRESS = "cache/press", "everybody"
    SCRATCH = "cache/scratch", "everybody"
    LIVE_VIEWS = "cache/live", "everybody"
    LEDGER = "cache/ledger", "everybody"
    LOOKS = "cache/looks", "everybody"
    FEATURES = "cache/features", "everybody"
    ARRIVING = ".arriving", "everybody"
    EVALUATIONS = "evaluations", "everybody"
    CONTACT_SHEET = "contact-sheet.jpg", "everybody"
    FIFTYONE = "cache/fiftyone", "own eraser"

    def within(self, root: Path) -> Path:
        return root / self.path


def with_scope(scope: Scope) -> list[Derived]:
    return [derived for derived in Derived if derived.scope == scope]


# Programs that keep copies of their own. They are built on this package, so each eraser goes by
# name. It takes the store and can be run again; its key names the file that says it is owed.
ERASERS: dict[Erasure, dict[str, str]] = {
    "withdrawal": {
        "own-fiftyone": "pcdata.fiftyone_app.erase:erase_own_copy",
        "other-fiftyones": "pcdata.fiftyone_app.erase:erase_other_copies",
    },
    "forgetting": {
        "own-fiftyone": "pcdata.fiftyone_app.erase:drop_own_samples",
        "other-fiftyones": "pcdata.fiftyone_app.erase:drop_other_samples",
    },
}
