"""`view`: the FiftyOne App on a dataset, until it is interrupted."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcdata.fiftyone_app.connection import fiftyone_database
from pcdata.fiftyone_app.copies import Place, own_folder, sole_viewer
from pcdata.fiftyone_app.database import LOOPBACK, users_uri, without_password
from pcdata.fiftyone_app.notebook import lasting_mirror, until_exit
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.run import pending_sources
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.store.store import Store
from pcdata.token_guard import listen, opened_in_browser

if TYPE_CHECKING:
    from pcdata.fiftyone_app.mirror import Mirror

USUAL_PORT = 5151
_SERVING = threading.Lock()


class RunningApp(Frozen):
    url: str
    """With the token of this run, without which nobody is let in."""
    who: str
    samples: int
    review: int
    hidden: int
    """Files with no card, and cards of those who have withdrawn."""
    unbuilt_sources: int


def view(
    name: str | Path,
    *,
    review: bool = False,
    port: int | None = None,
    browser: bool = True,
    who: str | None = None,
    with_no_card: bool = False,
    wait: bool = True,
    progress: Progress = silent,
    on_ready: Callable[[RunningApp], None] = lambda running: print(running.url),
) -> RunningApp:
    """Serve the FiftyOne App on a dataset, and block until Ctrl-C.

    Args:
        name: The folder of a dataset, or of a release, which takes no decisions.
        review: Open on the Review panel.
        port: On 127.0.0.1. By default 5151, or else any that is free.
        browser: Open the App in the web browser.
        who: Who decides; by default the system's user.
        with_no_card: Also show files in which no card was found.
        wait: If false, return at once and serve until Python exits, as a notebook needs.
        progress: Hears of the start-up.
        on_ready: Called once the App answers. By default it prints the address.

    Example:
        >>> pcdata.view("demo", review=True, who="Ann")
    """
    with ExitStack() as started:
        store = started.enter_context(
            open_dataset(name, "indexed", reading=True, or_release=True, progress=progress)
        )
        started.enter_context(_only_app())
        started.enter_context(sole_viewer(store, "Use the App that is open, or stop it first"))
        listener = started.enter_context(listen(LOOPBACK, port, USUAL_PORT))
        progress("Starting FiftyOne", 0, 0)
        options = {"who": who, "with_no_card": with_no_card, "progress": progress}
        if wait:
            mirror = started.enter_context(_passing_mirror(store, **options))
        else:
            mirror = lasting_mirror(store, **options)
        from pcdata.fiftyone_app.server import serving

        if mirror.is_read_only:  # no erasure could find this copy again
            started.callback(mirror.dataset.delete)
        url, server = started.enter_context(serving(mirror, listener, review=review))
        by_status, shown = store.index.count_by("status"), len(mirror.dataset)
        running = RunningApp(
            url=url,
            who=mirror.who,
            samples=shown,
            review=by_status["review"],
            hidden=sum(by_status.values()) - shown,
            unbuilt_sources=0 if mirror.is_read_only else pending_sources(store),
        )
        with suppress(KeyboardInterrupt):
            on_ready(running)
            if browser:
                started.enter_context(opened_in_browser(url, store.cache))
            while wait and server.is_alive():
                server.join(0.2)  # an endless wait is deaf to Ctrl-C on Windows
        if not wait:
            until_exit(started.pop_all())
        return running


@contextmanager
def _only_app() -> Iterator[None]:
    """FiftyOne's server has one state for the whole process."""
    if _SERVING.locked():
        raise PcdataError("This Python already serves an App. Use that, or restart the kernel.")
    with _SERVING:
        yield


@contextmanager
def _passing_mirror(store: Store, **options: Any) -> Iterator["Mirror"]:
    """Open the copy in the user's database or the dataset's own, and keep it in step meanwhile."""
    uri = users_uri()
    with fiftyone_database(own_folder(store)) as fiftyone:
        from pcdata.fiftyone_app.mirror import Mirror

        where = {"address": without_password(uri)} if uri else {"folder": own_folder(store)}
        mirror = Mirror.open(
            store, Place(**where, database=fiftyone.config.database_name), **options
        )
        with mirror.watched():
            yield mirror
