"""`view`: the FiftyOne App on a dataset, until it is interrupted."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from pcdata.fiftyone_app.connection import fiftyone_database
from pcdata.fiftyone_app.copies import Place, own_folder, sole_viewer
from pcdata.fiftyone_app.database import LOOPBACK, users_uri, without_password
from pcdata.lab.opening import open_dataset
from pcdata.lab.pipeline.run import pending_sources
from pcdata.model.base import Frozen
from pcdata.model.progress import Progress, silent
from pcdata.token_guard import listen, opened_in_browser

USUAL_PORT = 5151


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
        progress: Hears of the start-up.
        on_ready: Called once the App answers. By default it prints the address.

    Example:
        >>> pcdata.view("demo", review=True, who="Ann")
    """
    with ExitStack() as started:
        store = started.enter_context(
            open_dataset(name, "indexed", reading=True, or_release=True, progress=progress)
        )
        started.enter_context(sole_viewer(store, "Use the App that is open, or stop it first"))
        listener = started.enter_context(listen(LOOPBACK, port, USUAL_PORT))
        progress("Starting FiftyOne", 0, 0)
        uri = users_uri()
        fiftyone = started.enter_context(fiftyone_database(own_folder(store)))
        from pcdata.fiftyone_app.mirror import Mirror
        from pcdata.fiftyone_app.server import serving

        where = {"address": without_password(uri)} if uri else {"folder": own_folder(store)}
        place = Place(**where, database=fiftyone.config.database_name)
        mirror = Mirror.open(store, place, who=who, with_no_card=with_no_card, progress=progress)
        if mirror.is_read_only:  # no erasure could find this copy again
            started.callback(mirror.dataset.delete)
        started.enter_context(mirror.watched())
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
            while server.is_alive():
                server.join(0.2)  # an endless wait is deaf to Ctrl-C on Windows
        return running
