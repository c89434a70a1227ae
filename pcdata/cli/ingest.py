"""`ingest` and `batches`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcdata.cli.common import (
    CAPTURE,
    Device,
    DryRun,
    Json,
    Lighting,
    Name,
    counted,
    finish,
    progress_bars,
    say,
    some,
    table,
)
from pcdata.model.errors import PcdataError
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.lab.ingestion.batches import BatchSummary
    from pcdata.lab.ingestion.request import Ingested
    from pcdata.lab.watching import Arrival

app = typer.Typer()

Rig = Annotated[str | None, typer.Option(help="The set-up used, as the recipe's 'rigs' names it.")]
Operator = Annotated[str | None, typer.Option(help="Who took the photos.")]


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata ingest lab DCIM --since 2026-03-01")
def ingest(
    name: Name,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or zips.")],
    rig: Rig = None,
    device: Device = None,
    operator: Operator = None,
    lighting: Lighting = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Only files taken on or after this.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Only files taken on or before this.")
    ] = None,
    selfies: Annotated[
        bool, typer.Option("--selfies", help="These are live photos, a folder for each subject.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Take in files as they arrive, and judge each at once.")
    ] = False,
    with_forgotten: Annotated[
        bool, typer.Option("--with-forgotten", help="Also take files that `forget` once deleted.")
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Take in photos, scans and videos. Your own files are never changed or removed."""
    options: dict[str, Any] = {
        "rig": rig, "device": device, "operator": operator, "lighting": lighting,
        "since": since, "until": until, "selfies": selfies, "with_forgotten": with_forgotten,
    }  # fmt: skip
    if watch and dry_run:
        raise PcdataError("--watch stores what arrives. Leave out either it or --dry-run.")
    if watch:
        from pcdata.lab.watching import watch as watch_folders

        show = partial(_show_arrival, err=as_json)
        result = watch_folders(name, paths, show, progress=say, **options)
    else:
        from pcdata.lab.ingestion.ingest import ingest

        with progress_bars() as progress:
            result = ingest(name, paths, dry_run=dry_run, progress=progress, **options)
    finish(result, as_json, _describe_ingest(name, result, "status" if watch else "build"))


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata batches lab --amend 3 --rig desk")
def batches(
    name: Name,
    amend: Annotated[
        int | None, typer.Option(metavar="BATCH", help="Give this batch the settings below.")
    ] = None,
    rig: Rig = None,
    device: Device = None,
    operator: Operator = None,
    lighting: Lighting = None,
    undo: Annotated[
        int | None, typer.Option(metavar="BATCH", help="Take this batch out; its files are kept.")
    ] = None,
    restore: Annotated[
        int | None, typer.Option(metavar="BATCH", help="Put this undone batch back.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the ingests, or amend, undo or restore one."""
    from pcdata.lab.ingestion import batches as library

    settings = {"rig": rig, "device": device, "operator": operator, "lighting": lighting}
    if [amend, undo, restore].count(None) < 2 or (amend is None and any(settings.values())):
        raise PcdataError("Use one of --amend (with its settings), --undo and --restore at a time.")
    closing = f"Next: `pcdata build {quoted(name)}` applies the change."
    if amend is not None:
        result = library.amend_batch(name, amend, progress=say, **settings)
    elif undo is not None:
        result = library.undo_batch(name, undo, progress=say)
        closing += f" The files are kept until `pcdata forget {quoted(name)} --batch {undo}`."
    elif restore is not None:
        result = library.restore_batch(name, restore, progress=say)
    else:
        result = library.list_batches(name)
        closing = "Correct one with --amend BATCH, or take it out with --undo BATCH."
    header = ("batch", "when (UTC)", "files", "rig", "device", "operator", "lighting", "")
    lines = [*table(header, map(_batch_row, result.batches)), *result.warnings, closing]
    none = f"{name} has no batches. Next: `pcdata ingest {quoted(name)} PHOTOS`."
    finish(result, as_json, lines if result.batches else [none])


def _describe_ingest(name: Path, result: "Ingested", next_command: str) -> Iterator[str]:
    new = f"{counted(result.new, 'new file')} ({result.new_bytes / 1e6:,.1f} MB)"
    if result.dry_run:
        yield from (f"  {label}" for label in result.new_files)
        yield f"Would store {new}."
    else:
        yield f"Stored {new} as batch {result.batch}." if result.new else "No file was new."
    for count, what in (
        (result.known, "in the dataset already"),
        (result.junk, "passed over as hidden, system or sidecar files"),
        (result.live_clips, "passed over as the clips of Live Photos"),
        (result.out_of_range, "passed over as outside the dates"),
        (result.forgotten, "passed over as forgotten before (--with-forgotten takes them)"),
        (result.erased, "passed over as erased by a withdrawal"),
    ):
        if count:
            yield f"  {count:,} {what}"
    if result.unsupported:
        yield "Empty, or no picture or video that pcdata reads (each gets a row that says so):"
        yield from some(result.unsupported)
    yield from (f"Warning: {warning}" for warning in result.warnings)
    if result.left_out:
        yield f"NOT stored: {counted(len(result.left_out), 'file')}. Keep your copies."
        yield from some([f"{label}: {why}" for label, why in result.left_out.items()], 30)
    if result.dry_run:
        yield "Nothing was changed. Next: run it again without --dry-run."
    elif taken := result.new + result.known:
        every = "The others were" if result.left_out else "All files taken were"
        then = f"Next: `pcdata {next_command} {quoted(name)}`."
        yield f"{every} stored and verified ({taken:,}). {then}"
    else:
        yield "Nothing was stored. Check the paths and the dates."


def _show_arrival(arrival: "Arrival", *, err: bool) -> None:
    place = arrival.source + ("" if arrival.frame is None else f", frame {arrival.frame}")
    card = "" if arrival.card_number is None else f" card {arrival.card_number}"
    verdict = "good" if arrival.status == "accepted" else f"{arrival.status}. {arrival.advice}"
    repeat = ", but much like an earlier one" if arrival.near_duplicate else ""
    typer.echo(f"{place}:{card} {verdict}{repeat}", err=err)


def _batch_row(batch: "BatchSummary") -> list[object]:
    settings = [value or "-" for value in batch.settings.model_dump().values()]
    state = f"{batch.undone:,} undone" if batch.undone else "" if batch.finished else "unfinished"
    return [batch.batch, batch.when[:16].replace("T", " "), f"{batch.sources:,}", *settings, state]
