"""Run one function over many items. The function knows nothing of where it runs."""

import os
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pcdata.model.errors import PcdataError

Item = TypeVar("Item")
Result = TypeVar("Result")

IN_PROCESS = 0
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
# glibc would hand each photo's memory back to the system, and fault it in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(64 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}
_IDLE_S = 10


@dataclass(frozen=True)
class Crashed:
    """In place of a result, for an item that killed its worker even when run alone."""


def run_tasks(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    shared: Sequence[Path] = (),
) -> Iterator[tuple[Item, Result | Crashed]]:
    """Yield each item with its result, in any order, holding only a few at a time.

    `jobs` is the number of spawned processes, or IN_PROCESS. `shared` names the folders that
    Dask's workers must see. The function's exceptions are raised here.
    """
    if scheduler:
        from pcdata.workers.cluster import run_on_cluster

        return run_on_cluster(function, items, scheduler, shared)
    if jobs == IN_PROCESS:
        return ((item, function(item)) for item in items)
    return _run_on_cores(function, iter(items), jobs)


def map_tasks(
    function: Callable[[Item], Result], items: Iterable[Item], **where: Any
) -> Iterator[tuple[Item, Result]]:
    """As `run_tasks`, for work that cannot go on after a crash."""
    for item, result in run_tasks(function, items, **where):
        if isinstance(result, Crashed):
            raise PcdataError("A worker died, perhaps for lack of memory. Try again with --jobs 1.")
        yield item, result


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], **where: Any
) -> Iterator[tuple[Item, Result]]:
    """As `map_tasks`, in the items' order."""
    early, position = {}, 0
    for (at, item), result in map_tasks(partial(_numbered, function), enumerate(items), **where):
        early[at] = item, result
        while position in early:
            yield early.pop(position)
            position += 1


def _numbered(function: Callable[[Item], Result], item: tuple[int, Item]) -> Result:
    return function(item[1])


def _run_on_cores(
    function: Callable[[Item], Result], items: Iterator[Item], jobs: int | None
) -> Iterator[tuple[Item, Result | Crashed]]:
    from loky import BrokenProcessPool, cpu_count

    workers = jobs or cpu_count()
    running: dict[Future[Result], Item] = {}
    try:
        while True:
            for item in islice(items, 3 * workers - len(running)):
                running[_submit(workers, function, item)] = item
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if not isinstance(future.exception(), BrokenProcessPool):
                    yield running.pop(future), future.result()
            if any(f.done() and isinstance(f.exception(), BrokenProcessPool) for f in running):
                wait(running)
                suspects, running = running.values(), {}
                for item in suspects:
                    alone = _submit(workers, function, item)
                    died = isinstance(alone.exception(), BrokenProcessPool)
                    yield item, Crashed() if died else alone.result()
    finally:
        if running:
            _pool(workers).shutdown(kill_workers=True)


def _submit(workers: int, function: Callable[[Item], Result], item: Item) -> Future[Result]:
    from loky import BrokenProcessPool

    try:
        return _pool(workers).submit(function, item)
    except BrokenProcessPool:  # it broke just now; asking again gives a new one
        return _pool(workers).submit(function, item)


def _pool(workers: int) -> Any:
    """Loky spawns its workers, keeps them warm between calls, and needs no `__main__` guard."""
    from loky import get_reusable_executor

    ours = {name: value for name, value in os.environ.items() if name.startswith("PCDATA_")}
    return get_reusable_executor(
        workers, timeout=_IDLE_S, initializer=_ignore_ctrl_c, env=_ONE_THREAD | _KEEP_MEMORY | ours
    )


def _ignore_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def workers_for(tasks: int, jobs: int | None) -> int | None:
    """For light work: starting processes takes longer than a few dozen tasks do."""
    return IN_PROCESS if tasks <= 40 or jobs == 1 else jobs
