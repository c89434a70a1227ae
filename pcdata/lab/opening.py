"""The one way for a verb to open a dataset: as fresh as it says that it needs."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeAlias

from pcdata.lab.erasure.finish import finish_erasures, has_unfinished_erasures
from pcdata.lab.issuing.pictures import revise_pictures
from pcdata.lab.pipeline.run import Update, is_filled, update
from pcdata.lab.release_reader import fill_stand_in, is_release
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.store.personal_data import Derived
from pcdata.store.store import HOME_LINK, Busy, Store, is_writable

Freshness: TypeAlias = Literal["stored", "indexed", "built"]


@contextmanager
def open_dataset(
    name: str | Path,
    freshness: Freshness,
    *,
    exclusive: bool = False,
    reading: bool = False,
    or_release: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Iterator[Store]:
    """Open a dataset, after finishing any erasure that was interrupted or copied in.

    Args:
        name: The dataset's folder.
        freshness: `stored` gives the records and the journal. `indexed` adds a row for all that
            was built, with every decision applied unless another command holds the dataset, and
            makes a lost index again. `built` reads every new source first, and is exclusive.
        exclusive: Wait for other commands, and keep them out until the block ends.
        reading: The verb changes nothing precious, so it may work on a read-only folder. It
            then gets a temporary stand-in: see `Store.is_stand_in`.
        or_release: The verb also reads a release, through such a stand-in.
        jobs: Worker processes, for whatever has to be built.
        progress: Hears of that work, and of waiting.

    Example:
        >>> with open_dataset("demo", "indexed", reading=True) as store:
        ...     waiting = store.index.count(status="review")
    """
    with ExitStack() as stack:
        if is_release(name):
            if not or_release:
                raise PcdataError(
                    f"{name} is a release, which `view`, `evaluate` and `pcdata.open` read and "
                    "no other command does. Name the dataset that it was exported from."
                )
            release, to_measure = Path(name).resolve(), freshness == "built"
            name = Path(stack.enter_context(_scratch()), release.name)
            fill_stand_in(release, name, to_measure=to_measure, progress=progress)
        elif Store.exists(name) and not is_writable(name):
            if not reading:
                raise PcdataError(f"{name} is read-only. Copy it, or ask for the right to write.")
            name = stack.enter_context(_stand_in(Path(name)))
        store = stack.enter_context(closing(Store(name)))
        is_nested = store.is_held  # the verb that holds it sees to the erasures
        if exclusive or freshness == "built":
            stack.enter_context(store.exclusive(progress))
        if freshness == "built" or (freshness == "indexed" and not is_filled(store)):
            refresh(store, jobs=jobs, progress=progress)
        elif not is_nested and has_unfinished_erasures(store):
            with suppress(Busy), store.exclusive(wait=False):
                finish_erasures(store, jobs=jobs, progress=progress)
        if freshness == "indexed":
            with suppress(PcdataError):  # the rows stay as they were built, as without the table
                refresh(store, only=(), wait=False, progress=progress)
        yield store


def refresh(
    store: Store,
    *,
    only: Collection[str] | None = None,
    wait: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Update:
    """Bring the rows up to date after a change, and erase any withdrawn face that this turns up.

    Args:
        store: An open dataset.
        only: The hashes of the new sources to read, or None for all. Decisions always apply.
        wait: If false, raise `Busy` when another command holds the dataset.
        jobs: Worker processes.
        scheduler: A Dask scheduler's address, in their place.
        progress: Hears of the work.
    """
    if store.is_release:
        return Update(0, [])
    with store.exclusive(progress, wait=wait):
        if only is None:
            revise_pictures(store)
        done = update(store, only=only, jobs=jobs, scheduler=scheduler, progress=progress)
        if only is None or only:
            return done._replace(erased=finish_erasures(store, jobs=jobs, progress=progress))
        return done


def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="pcdata-")


@contextmanager
def _stand_in(root: Path) -> Iterator[Path]:
    """A private folder of links to a read-only dataset, in which a file can be replaced."""
    root, database = root.resolve(), Derived.FIFTYONE.within(root.resolve())

    def link(source: str, target: str) -> None:
        if Path(source).name.startswith("index.sqlite"):
            shutil.copyfile(source, target)
        else:
            Path(target).symlink_to(source)

    with _scratch() as scratch:
        for folder, folders, names in os.walk(root):
            folders[:] = [n for n in folders if n != ".locks" and Path(folder, n) != database]
            mirror = Path(scratch, root.name, os.path.relpath(folder, root))
            mirror.mkdir(exist_ok=True)
            for name in names:
                link(f"{folder}/{name}", f"{mirror}/{name}")
        Path(scratch, root.name, HOME_LINK).symlink_to(root)
        yield Path(scratch, root.name)
