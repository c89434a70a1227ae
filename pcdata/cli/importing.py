"""`import`."""

from pathlib import Path
from typing import Annotated

import typer

from pcdata.cli.common import (
    CAPTURE,
    Device,
    Jobs,
    Json,
    Lighting,
    Name,
    counted,
    finish,
    progress_bars,
    some,
)
from pcdata.cli.subjects import describe_doubts
from pcdata.model.shell import quoted

app = typer.Typer()


@app.command("import", rich_help_panel=CAPTURE, epilog="Example: pcdata import abd print-capture")
def import_portraits(
    name: Name,
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="The authors' layout, or originals/SUBJECT and captures/SUBJECT."
        ),
    ],
    originals: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The originals, if DIR holds only captures by subject."),
    ] = None,
    simulated: Annotated[
        bool, typer.Option("--simulated", help="The captures are not real.")
    ] = False,
    device: Device = None,
    lighting: Lighting = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Make a dataset of portraits that are rectified already, or add them to one."""
    from pcdata.lab.importing import import_portraits

    with progress_bars() as progress:
        result = import_portraits(
            name,
            folder,
            originals=originals,
            simulated=simulated,
            device=device,
            lighting=lighting,
            jobs=jobs,
            progress=progress,
        )
    lines = [
        f"Imported {counted(result.new, 'new capture')}. {name} has {result.accepted:,} accepted, "
        f"{result.review:,} in review and {result.rejected:,} rejected, of "
        f"{counted(result.subjects, 'subject')}."
    ]
    if result.left_out:
        lines += ["Left out:", *some([f"{what}: {why}" for what, why in result.left_out.items()])]
    if result.misfiled:
        doubts = [
            f"{doubt.source}, filed under {doubt.subject}, "
            f"looks like {doubt.likely_subject or 'no original'}"
            for doubt in result.misfiled
        ]
        lines += [f"To check in `pcdata view {quoted(name)}`:", *some(doubts, 25)]
    lines += describe_doubts(result.doubts)
    finish(result, as_json, [*lines, f"Next: `pcdata evaluate {quoted(name)}`."])
