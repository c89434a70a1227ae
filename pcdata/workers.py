"""Run one function over many items. The function knows nothing of where it runs."""

import os
import secrets
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pcdata.model.errors import PcdataError
from pcdata.model.version import __version__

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
        return _run_on_cluster(function, items, scheduler, shared)
    if jobs == IN_PROCESS:
        return ((item, _run_here(function, item)) for item in items)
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


def _run_here(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)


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
    return IN_PROCESS if tasks <= 40 else jobs


_CONNECT_S = 10
_WAIT_FOR_WORKERS_S = 60
_LOOK_EVERY_S = 0.02


def _run_on_cluster(
    function: Callable[[Item], Result], items: Iterable[Item], address: str, shared: Sequence[Path]
) -> Iterator[tuple[Item, Result | Crashed]]:
    with _connect(address) as client:
        from distributed import KilledWorker

        _check_workers(client, shared)
        for item, result, error in _outcomes(client, function, iter(items)):
            if error and not isinstance(error, KilledWorker):
                raise error
            yield item, Crashed() if error else result


def _outcomes(
    client: Any, function: Callable[[Item], Result], waiting: Iterator[Item]
) -> Iterator[tuple[Item, Result, BaseException | None]]:
    from distributed import as_completed

    # `Future.result` would wait for ever for a result that was lost with the last worker.
    finished = as_completed(loop=client.loop, with_results=True, raise_errors=False)
    running: dict[Any, Item] = {}
    with _scheduler_alive(client):
        while True:
            for item in islice(waiting, max(0, 4 * _threads(client) - len(running))):
                future = client.submit(_on_one_thread, function, item, pure=False)
                running[future] = item
                finished.add(future)
            if not running:
                return
            if not finished.has_ready():
                time.sleep(_LOOK_EVERY_S)
            for future, result in finished.next_batch(block=False):
                if future.cancelled():
                    raise CancelledError
                error = future.exception() if future.status == "error" else None
                yield running.pop(future), result, error


@contextmanager
def _scheduler_alive(client: Any) -> Iterator[None]:
    """What Dask raises on losing its scheduler depends on the call that was under way."""
    try:
        yield
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | OSError):
            raise
        fix = "Start it again, then run the same command"
        raise PcdataError(f"The Dask scheduler went away. {fix}.") from error


def _threads(client: Any) -> int:
    deadline = time.monotonic() + _WAIT_FOR_WORKERS_S
    while not (threads := sum(client.nthreads().values())):
        if time.monotonic() > deadline:
            raise PcdataError("The scheduler has no workers. Start some with `dask worker`.")
        time.sleep(_LOOK_EVERY_S)
    return threads


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        fix = 'Install it with `pip install ".[dask]"` in pcdata\'s folder'
        raise PcdataError(f"--scheduler needs Dask. {fix}.") from error
    try:
        return Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        fix = "Start one with `dask scheduler`, or check the address"
        raise PcdataError(f"No Dask scheduler answers at {address}. {fix}.") from error


def _check_workers(client: Any, shared: Sequence[Path]) -> None:
    # Nested, so that it travels by value and runs where pcdata is missing or another version.
    def look(paths: list[str]) -> tuple[str | None, list[bool]]:
        import importlib
        import os

        try:
            version = importlib.import_module("pcdata.model.version").__version__
        except ImportError:
            version = None
        return version, [os.access(path, os.R_OK) for path in paths]

    _threads(client)
    with ExitStack() as stack:
        witnesses = [str(_witness(folder, stack)) for folder in shared]
        answers = client.run(look, witnesses)
    problems = []
    for worker, (version, seen) in sorted(answers.items()):
        if version != __version__:
            problems.append(f"{worker} runs pcdata {version or '(none)'}, not {__version__}")
        problems += [f"{worker} cannot see {p}" for p, s in zip(shared, seen, strict=True) if not s]
    if problems:
        fix = "Give each worker this version and the folder at the same path, or stop it"
        raise PcdataError(f"Worker {'; worker '.join(problems)}. {fix}.")


def _witness(folder: Path, stack: ExitStack) -> Path:
    """A new file, which tells the folder itself from a copy of it at the same path."""
    path = folder.resolve() / f".pcdata-{secrets.token_hex(6)}"
    try:
        path.touch()
    except OSError:  # a read-only input
        return folder.resolve()
    stack.callback(path.unlink)
    return path


def _on_one_thread(function: Callable[[Item], Result], item: Item) -> Result:
    import cv2

    cv2.setNumThreads(1)
    return function(item)
