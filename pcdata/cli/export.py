"""`export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.cli.common import (
    PUBLISH,
    Jobs,
    Json,
    Name,
    Yes,
    confirm,
    counted,
    finish,
    progress_bars,
)
from pcdata.cli.table_questions import describe_permissions, settle_subject_table
from pcdata.lab.release.formats.registry import DEFAULT_FORMAT, FORMATS
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.lab.release.export import Exported

app = typer.Typer()


@app.command(rich_help_panel=PUBLISH, epilog="Example: pcdata export demo --out demo-v1")
def export(
    name: Name,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the release.")],
    format: Annotated[str, typer.Option(help=f"One of {', '.join(FORMATS)}.")] = DEFAULT_FORMAT,
    with_originals: Annotated[
        bool, typer.Option("--with-originals", help="Include the pictures that were printed.")
    ] = False,
    with_selfies: Annotated[
        bool, typer.Option("--with-selfies", help="Include selfies, cropped to the head.")
    ] = False,
    reveal: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Labels and attributes to publish, as lighting,age."),
    ] = None,
    yes: Yes = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Write a release of the accepted samples, under pseudonyms."""
    from pcdata.lab.release.export import export, objection

    settle_subject_table(name)
    if terms := objection(name):
        typer.echo(terms, err=True)
        confirm("Write one all the same?", yes)
    with progress_bars() as progress:
        done = export(
            name,
            out,
            format=format,
            with_originals=with_originals,
            with_selfies=with_selfies,
            reveal=",".join(reveal or ()).replace(",", " ").lower().split(),
            despite_terms=True,
            jobs=jobs,
            progress=progress,
        )
    finish(done, as_json, _describe_release(name, out, done))


def _describe_release(name: Path, out: Path, done: "Exported") -> list[str]:
    from pcdata.lab.release.export import SELFIES

    parts = ", ".join(f"{count:,} {part}" for part, count in done.parts.items())
    samples, subjects = counted(done.samples, "sample"), counted(done.subjects, "subject")
    lines = [f"Wrote {out}: {samples} ({parts}) of {subjects}, as {done.format}."]
    lines += describe_permissions(done.permissions)
    if done.originals:
        lines.append(f"It includes {counted(done.originals, 'original')}.")
    else:
        needed = ", as `pcdata import` needs" * (done.format == "authors")
        lines.append(f"Originals are listed by hash; --with-originals includes them{needed}.")
    for why, count in done.left_out.items():
        lines.append(f"Left out {count:,}: {why}" + " (--with-selfies)" * (why == SELFIES) + ".")
    if done.in_review:
        lines.append(
            f"Left out {done.in_review:,}: still in review (`pcdata view {quoted(name)}`)."
        )
    if done.withheld:
        lines.append(
            f"To publish your own labels as typed, add --reveal {','.join(done.withheld)}."
        )
    if not done.recorded:
        lines.append(f"{name} is read-only, so `withdraw` will not know of this release. Note it.")
    if not done.licence:
        lines.append(f"No licence is stated. Fill in 'source' in {name / 'recipe.yaml'}.")
    return [*lines, f"Next: read {out / 'README.md'}, which says how to load it, then share it."]
