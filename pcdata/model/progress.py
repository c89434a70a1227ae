"""How long work reports to whoever is watching."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Progress: TypeAlias = Callable[[str, int, int], None]  # what is being done, how many so far, of


def silent(task: str, done: int, total: int) -> None:
    """The default: report to nobody."""


def track(items: Iterable[Item], task: str, total: int, progress: Progress) -> Iterator[Item]:
    """Yield the items, and report each once the caller is done with it."""
    if total:
        progress(task, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(task, done, total)
