"""The commands of curation: `view`, `review`, a command for each decision, and `history`."""

from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.cli.common import (
    CURATE,
    Json,
    Name,
    counted,
    finish,
    progress_bars,
    stop_on_signals,
    table,
)
from pcdata.model.errors import PcdataError
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.fiftyone_app.view import RunningApp
    from pcdata.lab.curation.decisions import Outcome, SampleState

app = typer.Typer()

Who = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who decides; by default the system's user.")
]
Sample = Annotated[str, typer.Argument(metavar="SAMPLE", help="A sample's id.")]
Samples = Annotated[list[str], typer.Argument(metavar="SAMPLE", help="Sample ids.")]


@app.command(rich_help_panel=CURATE, epilog="Example: pcdata review lab")
def review(name: Name, as_json: Json = False) -> None:
    """List the samples that need a person's decision."""
    from pcdata.lab.curation.decisions import review

    with progress_bars() as progress:
        queue = review(name, progress=progress)
    lines = [f"Nothing needs review. Next: `pcdata export {quoted(name)} --out DIR`."]
    if queue.samples:
        count, verbs = counted(len(queue.samples), "sample"), "`accept`, `reject` or `relabel`"
        lines = [
            *_table(queue.samples),
            f"{count} to review. Next: `pcdata view {quoted(name)} --review`, or {verbs}.",
        ]
    finish(queue, as_json, lines)


@app.command(rich_help_panel=CURATE, epilog="Example: pcdata accept lab 3f9c0a1e5b7d2c48")
def accept(name: Name, samples: Samples, who: Who = None, as_json: Json = False) -> None:
    """Accept samples under the label that they have."""
    from pcdata.lab.curation.decisions import accept

    _report(name, accept(name, samples, who=who), as_json)


@app.command(
    rich_help_panel=CURATE, epilog="Example: pcdata reject lab 3f9c0a1e5b7d2c48 --reason creased"
)
def reject(
    name: Name,
    samples: Samples,
    reason: Annotated[str, typer.Option(help="Why, in a word or two.")],
    who: Who = None,
    as_json: Json = False,
) -> None:
    """Reject samples, with a reason."""
    from pcdata.lab.curation.decisions import reject

    _report(name, reject(name, samples, reason, who=who), as_json)


@app.command(rich_help_panel=CURATE, epilog="Example: pcdata relabel lab 3f9c0a1e5b7d2c48 --to 12")
def relabel(
    name: Name,
    samples: Samples,
    to: Annotated[
        str | None,
        typer.Option(metavar="CARD", help="A card's number or id, an original's id, or a subject."),
    ] = None,
    who: Who = None,
    as_json: Json = False,
) -> None:
    """Name the card that samples show, and accept them. Without --to, list the likeliest."""
    from pcdata.lab.curation.labels import labels, relabel

    if to is not None:
        return _report(name, relabel(name, samples, to, who=who), as_json)
    known = labels(name, samples[0])
    rows = table(
        ("id", "likeliest first"), [(each.label_id, each.title) for each in known.likeliest]
    )
    finish(known, as_json, [*rows, "Nothing was changed. Next: run this again with --to."])


@app.command(
    rich_help_panel=CURATE,
    epilog="Example: pcdata corners lab 3f9c0a1e5b7d2c48 --at '410,300 1490,320 1470,1010 400,990'",
)
def corners(
    name: Name,
    sample: Sample,
    at: Annotated[
        str,
        typer.Option(
            metavar="'X,Y X,Y X,Y X,Y'",
            help="The card's corners in the photo, in order around it from any of them.",
        ),
    ],
    exact: Annotated[
        bool,
        typer.Option("--exact", help="Neither turn nor refine them: the first is the top left."),
    ] = False,
    who: Who = None,
    as_json: Json = False,
) -> None:
    """Correct a card's corners, and rectify it again."""
    from pcdata.lab.curation.corners import correct_corners

    try:
        points = [[float(number) for number in corner.split(",")] for corner in at.split()]
    except ValueError:
        raise PcdataError(f"'{at}' is not four points. Write 'X,Y X,Y X,Y X,Y'.") from None
    _report(name, correct_corners(name, sample, points, exact=exact, who=who), as_json)


@app.command(
    rich_help_panel=CURATE, epilog="Example: pcdata annotate lab 3f9c0a1e5b7d2c48 --tag creased"
)
def annotate(
    name: Name,
    samples: Samples,
    tag: Annotated[list[str] | None, typer.Option(help="Add this tag.")] = None,
    untag: Annotated[list[str] | None, typer.Option(help="Remove this tag.")] = None,
    note: Annotated[str | None, typer.Option(help="Set the note; '' removes it.")] = None,
    who: Who = None,
    as_json: Json = False,
) -> None:
    """Tag samples, or write a note on them."""
    from pcdata.lab.curation.decisions import annotate

    outcome = annotate(name, samples, tags=tag or (), untag=untag or (), note=note, who=who)
    _report(name, outcome, as_json)


@app.command(rich_help_panel=CURATE, epilog="Example: pcdata undo lab")
def undo(
    name: Name,
    samples: Annotated[
        list[str] | None, typer.Argument(metavar="[SAMPLE...]", help="Sample ids.")
    ] = None,
    who: Who = None,
    as_json: Json = False,
) -> None:
    """Take back the last decision on these samples or, with none, the last of all."""
    from pcdata.lab.curation.history import undo

    _report(name, undo(name, samples or (), who=who), as_json, "Undid the last step on")


@app.command(rich_help_panel=CURATE, epilog="Example: pcdata history lab 3f9c0a1e5b7d2c48")
def history(name: Name, sample: Sample, as_json: Json = False) -> None:
    """Show who decided what about a sample, and when."""
    from pcdata.lab.curation.history import describe, history

    past = history(name, sample)
    said = [
        (
            f"{datetime.fromisoformat(s.when).astimezone():%Y-%m-%d %H:%M}",
            s.who,
            describe(s, past.titles),
        )
        for s in past.steps
    ]
    rows = table(("when", "who", "what"), said)
    lines = [*rows, f"To take back the last: `pcdata undo {quoted(name)} {quoted(sample)}`."]
    finish(past, as_json, lines if past.steps else ["Nobody has decided on this sample."])


def _report(name: Path, outcome: "Outcome", as_json: bool, did: str = "Changed") -> None:
    from pcdata.lab.curation.decisions import WHEN_BUSY

    done = f"{did} {counted(outcome.changed, 'sample')}. Next: `pcdata review {quoted(name)}`."
    busy = f"{WHEN_BUSY} Next: `pcdata build {quoted(name)}`."
    finish(outcome, as_json, [*_table(outcome.samples), done] if outcome.applied else [busy])


def _table(samples: list["SampleState"]) -> list[str]:
    rows = [
        (s.sample_id, s.source, s.card_number or "", s.subject or "", s.verdict) for s in samples
    ]
    return table(("sample", "source", "card", "subject", "status"), rows)


@app.command(rich_help_panel=CURATE, epilog="Example: pcdata view demo --review")
def view(
    name: Name,
    review: Annotated[
        bool, typer.Option("--review", help="Open on the Review panel, ready for keys.")
    ] = False,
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
    from pcdata.fiftyone_app.view import view

    stop_on_signals()
    with ExitStack() as starting:

        def announce(running: "RunningApp") -> None:
            starting.close()
            finish(running, as_json, _describe(name, running))

        progress = starting.enter_context(progress_bars())
        view(
            name,
            review=review,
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


def _describe(name: Path, running: "RunningApp") -> list[str]:
    lines = [f"{name}: {counted(running.samples, 'sample')}, {running.review:,} to review."]
    if running.hidden:
        lines.append(f"Hidden: {counted(running.hidden, 'file')} with no card. See --with-no-card.")
    if running.unbuilt_sources:
        waiting = counted(running.unbuilt_sources, "file")
        lines.append(
            f"Not read yet: {waiting}. Run `pcdata build {quoted(name)}`; the App can stay open."
        )
    return [*lines, f"The App is at {running.url}", f"Deciding as {running.who}. Ctrl-C stops it."]
