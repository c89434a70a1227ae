"""A question about who is who, which only a person may answer."""

from typing import Literal

from pcdata.model.base import Frozen
from pcdata.model.shell import quoted
from pcdata.store.store import Store


class Doubt(Frozen):
    kind: Literal["twin", "namesake", "moved", "replaced", "selfie"]
    subject: str
    """The newcomer, or the subject whom the picture is filed under."""
    other: str | None = None
    """The subject whom they may be."""
    pictures: tuple[str, ...] = ()
    sample_id: str | None = None
    text: str
    answers: dict[str, str]
    """For each thing that may be true, the command that says so."""


def command(store: Store, action: str, *words: str) -> str:
    """A `pcdata subjects` command, ready to be pasted."""
    return " ".join(["pcdata subjects", store.argument, action, *map(quoted, words)])
