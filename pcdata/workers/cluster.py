"""Running tasks on a Dask cluster whose workers see the same folders."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from pcdata.model.errors import PcdataError
from pcdata.version import __version__
from pcdata.workers.tasks import Crashed, Item, Result

_CONNECT_S = 10
_WAIT_FOR_WORKERS_S = 60
_LOOK_EVERY_S = 0.02


def run_on_cluster(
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
            version = importlib.import_module("pcdata.version").__version__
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
