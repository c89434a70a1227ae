"""`view`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.cli.common import CURATE, Json, Name, counted, finish, progress_bars
from pcdata.cli.curate import Who
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.fiftyone_app.view import Showing

app = typer.Typer()


@app.command(rich_help_panel=CURATE, epilog="Example: pcdata view demo")
def view(
    name: Name,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 5151, or any that is free.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the App in the web browser.")] = True,
    who: Who = None,
    with_no_card: Annotated[
        bool, typer.Option("--with-no-card", help="Also show files in which no card was found.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Look through the samples and curate them in FiftyOne, until Ctrl-C."""
    from contextlib import ExitStack

    from pcdata.fiftyone_app.view import view

    # A script's background job starts with Ctrl-C ignored, and a service is ended with SIGTERM.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    with ExitStack() as starting:

        def announce(showing: "Showing") -> None:
            starting.close()
            finish(showing, as_json, _describe(name, showing))

        progress = starting.enter_context(progress_bars())
        view(
            name,
            port=port,
            browser=browser,
            who=who,
            with_no_card=with_no_card,
            progress=progress,
            on_ready=announce,
        )
    if not as_json:
        typer.echo(
            f"Stopped; every decision is saved. Next: `pcdata export {quoted(name)} --out DIR`."
        )


def _describe(name: Path, showing: "Showing") -> list[str]:
    lines = [f"{name}: {counted(showing.samples, 'sample')}, {showing.review:,} to review."]
    if showing.hidden:
        lines.append(f"Hidden: {counted(showing.hidden, 'file')} with no card. See --with-no-card.")
    if showing.unbuilt_sources:
        waiting = counted(showing.unbuilt_sources, "file")
        lines.append(
            f"Not read yet: {waiting}. Run `pcdata build {quoted(name)}`; the App can stay open."
        )
    return [*lines, f"The App is at {showing.url}", f"Deciding as {showing.who}. Ctrl-C stops it."]
