"""The "Capture and build" panel: `ingest`, `batches`, `build`, `status`, `forget`, `import`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pcdata.cli.common import (
    CAPTURE,
    Device,
    DryRun,
    Jobs,
    Json,
    Lighting,
    Name,
    Scheduler,
    Yes,
    confirm,
    counted,
    finish,
    on_terminal,
    progress_bars,
    say,
    some,
    table,
)
from pcdata.cli.prepare import describe_cards, describe_new_dataset
from pcdata.cli.status import describe_counts, describe_detached, describe_status
from pcdata.cli.subjects import describe_doubts
from pcdata.cli.table_questions import describe_permissions, settle_subject_table
from pcdata.model.errors import PcdataError
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.lab.building import BuildReport
    from pcdata.lab.importing import Imported
    from pcdata.lab.ingestion.batches import BatchSummary
    from pcdata.lab.ingestion.ingest import Ingested
    from pcdata.lab.watching import Arrival
    from pcdata.removal import Forgotten

app = typer.Typer()

Rig = Annotated[str | None, typer.Option(help="The set-up used, as the recipe's 'rigs' names it.")]
Operator = Annotated[str | None, typer.Option(help="Who took the photos.")]
Presentation = Annotated[
    str | None,
    typer.Option(
        metavar="KIND",
        help="What was shot: direct (the print), screen, colour-copy, grey-copy or reprint.",
    ),
]
Instrument = Annotated[
    str | None, typer.Option(help="Which screen, copier or printer made a recapture.")
]


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata ingest lab DCIM --since 2026-03-01")
def ingest(
    name: Name,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Files, folders or zips.")],
    rig: Rig = None,
    device: Device = None,
    operator: Operator = None,
    lighting: Lighting = None,
    presentation: Presentation = None,
    instrument: Instrument = None,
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
        "presentation": presentation, "instrument": instrument,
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
    presentation: Presentation = None,
    instrument: Instrument = None,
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
    settings |= {"presentation": presentation, "instrument": instrument}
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
    header = ("batch", "when (UTC)", "files", "rig", "device", "operator", "lighting", "shows", "")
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
        (result.live_clips, "passed over as the clips of Live Photos and motion photos"),
        (result.out_of_range, "passed over as outside the dates"),
        (result.forgotten, "passed over as forgotten before (--with-forgotten takes them)"),
        (result.erased, "passed over as erased by a withdrawal"),
    ):
        if count:
            yield f"  {count:,} {what}"
    if result.unsupported:
        yield "Empty, or of a kind that pcdata cannot read (each gets a row that says what to do):"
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
    given = batch.settings
    shows = (given.presentation or "direct") + (
        f" ({given.instrument})" if given.instrument else ""
    )
    settings = [v or "-" for v in (given.rig, given.device, given.operator, given.lighting, shows)]
    state = f"{batch.undone:,} undone" if batch.undone else "" if batch.finished else "unfinished"
    return [batch.batch, batch.when[:16].replace("T", " "), f"{batch.sources:,}", *settings, state]


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata build aberdeen-v2 --download")
def build(
    name: Name,
    originals: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="A new dataset's folder of faces, or the authors' archive."
        ),
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="Fetch the authors' Aberdeen archive without asking.")
    ] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Bring cards, samples and manifest up to date. Try: pcdata build demo."""
    from pcdata.lab.building import build
    from pcdata.lab.published import SOURCE_AND_TERMS, wants_published

    settle_subject_table(name)
    if wants_published(name, originals, download) and not originals and (download or on_terminal()):
        typer.echo(SOURCE_AND_TERMS, err=True)
        download = download or typer.confirm("Download them now?", err=True)
        if not download:
            fix = f"`pcdata build {quoted(name)} --originals PATH` takes faces that you have"
            raise PcdataError(f"Nothing was downloaded. {fix}.")
    with progress_bars() as progress:
        report = build(
            name, originals=originals, download=download, jobs=jobs, scheduler=scheduler,
            progress=progress,
        )  # fmt: skip
    lines = describe_new_dataset(name, report.created) if report.created else []
    lines += _describe_import(name, report.published) if report.published else []
    allowed = report.cards.permissions
    if report.cards.new or allowed.unsettled:
        lines += describe_permissions(allowed)
    # A new dataset's summary has named the files that are no pictures.
    cards = report.cards.model_copy(update={"passed_over": []} if report.created else {})
    lines += describe_cards(name, cards, to_print=not report.counts.samples)
    if cards.new and report.counts.samples and not report.simulated:
        lines.append(f"To capture them, print that run from {name / 'print'} at 100%.")
    lines += report.conflicts + _describe_build(name, report)
    finish(report, as_json, lines)


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata status lab")
def status(name: Name, as_json: Json = False) -> None:
    """Show counts and coverage, and write the list of cards to reshoot."""
    from pcdata.lab.status import status

    with progress_bars() as progress:
        now = status(name, progress=progress)
    finish(now, as_json, describe_status(name, now))


def _describe_build(name: Path, report: "BuildReport") -> list[str]:
    if not (report.counts.samples or report.processed):
        if report.cards.permissions.unsettled:
            return []
        if not report.cards.total:
            return [f"{name} has no cards. Next: put faces where its recipe's 'originals' points."]
        waiting = (
            f"{name} has {counted(report.cards.total, 'card')} and no photos. Next: print "
            f"{name / 'print/sheets.pdf'}, photograph the cards, and run "
            f"`pcdata ingest {quoted(name)} PHOTOS`."
        )
        return [] if report.cards.new else [waiting]
    lines = [f"Simulated {counted(report.simulated, 'photo')}."] * bool(report.simulated)
    manifest = name / "manifest.jsonl"
    processed = report.processed + (report.published.new if report.published else 0)
    lines.append(f"Processed {counted(processed, 'file')}; {manifest} is up to date.")
    if report.erased:
        lines.append(f"Erased withdrawn cards from {counted(report.erased, 'file')}.")
    lines += describe_counts(report.counts) + describe_detached(report.detached_decisions)
    lines += describe_doubts(report.doubts)
    look = f"look at {name / report.contact_sheet.name}, then " if report.contact_sheet else ""
    commands = (f"`pcdata {verb} {quoted(name)}`" for verb in ("status", "view", "evaluate"))
    return [*lines, f"Next: {look}{' or '.join(commands)}."]


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata forget lab --no-card")
def forget(
    name: Name,
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="FILE", help="Names, hashes or sample ids.")
    ] = None,
    no_card: Annotated[
        bool, typer.Option("--no-card", help="All files that were read and show no card.")
    ] = False,
    batch: Annotated[int | None, typer.Option(help="This batch's files, undone or not.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Delete ingested files, such as private photos, from the dataset for good."""
    from pcdata.removal import forget

    def ask(plan: "Forgotten") -> None:
        listed = "\n".join(_forgotten_files(plan))
        confirm(f"{listed}\nDelete {counted(len(plan.files), 'file')} from {name} for good?", yes)

    result = forget(
        name, sources or (), no_card=no_card, batch=batch, dry_run=dry_run, ask=ask, jobs=jobs,
        progress=say,
    )  # fmt: skip
    files = counted(len(result.files), "file")
    if dry_run:
        closing = f"Would delete {files}. Run it again without --dry-run to do so."
    else:
        closing = (
            f"Deleted {files}, with the crops and rows. Earlier releases stay. "
            "Next: renew any backup."
        )
    lines = _forgotten_files(result)
    if result.unread:
        kept = counted(len(result.unread), "file")
        lines.append(f"Kept, as they could not be read and may hold cards ({kept}):")
        lines += [*some(result.unread), "To delete one of those, forget it by name."]
    finish(result, as_json, [*lines, closing if result.files else "Nothing to forget."])


def _forgotten_files(plan: "Forgotten") -> list[str]:
    lines = some([file.name for file in plan.files], len(plan.files) if plan.dry_run else 30)
    accepted = sum(file.accepted for file in plan.files)
    if accepted:
        lines.append(f"These hold {counted(accepted, 'accepted sample')}.")
    if plan.evaluations:
        lines += ["Evaluations that may show them go too:", *some(list(map(str, plan.evaluations)))]
    return lines


@app.command("import", rich_help_panel=CAPTURE, epilog="Example: pcdata import abd print-capture")
def import_portraits(
    name: Name,
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR",
            help="A folder or zip: the authors', or originals/SUBJECT and captures/SUBJECT.",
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
    presentation: Presentation = None,
    instrument: Instrument = None,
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
            presentation=presentation,
            instrument=instrument,
            jobs=jobs,
            progress=progress,
        )
    review = f"`pcdata view {quoted(name)} --review`, then " * bool(result.review)
    lines = [*_describe_import(name, result), *describe_doubts(result.doubts)]
    finish(result, as_json, [*lines, f"Next: {review}`pcdata evaluate {quoted(name)}`."])


def _describe_import(name: Path, result: "Imported") -> list[str]:
    lines = [
        f"Imported {counted(result.new, 'new capture')}. {name} has {result.accepted:,} accepted, "
        f"{result.review:,} in review and {result.rejected:,} rejected, of "
        f"{counted(result.subjects, 'subject')}."
    ]
    if result.joined:
        joined = [f"{folder} is {subject}" for folder, subject in result.joined.items()]
        lines += [f"{counted(len(joined), 'folder')} joined the subject with the same picture:"]
        lines += some(joined, 3)
    if result.other_split:
        lines.append(
            f"{counted(len(result.other_split), 'subject')} kept their split in {name}, which is "
            "not the folder's. For the folder's own split, import it into a new dataset."
        )
    if result.left_out:
        lines += ["Left out:", *some([f"{what}: {why}" for what, why in result.left_out.items()])]
    if result.misfiled:
        doubts = [
            f"{doubt.source}, filed under {doubt.subject}, "
            f"looks like {doubt.likely_subject or 'no original'}"
            for doubt in result.misfiled
        ]
        lines += ["Perhaps misfiled:", *some(doubts, 25)]
    if result.may_be_copies:
        lines += ["Perhaps never printed, but the original with edited tones:"]
        lines += some(result.may_be_copies)
    return lines
