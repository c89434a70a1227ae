"""`build` and `status`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.cli.common import (
    CAPTURE,
    Jobs,
    Json,
    Name,
    Scheduler,
    counted,
    finish,
    progress_bars,
    some,
    table,
)
from pcdata.cli.prepare import describe_cards, describe_new_dataset
from pcdata.cli.subjects import describe_doubts
from pcdata.cli.table_questions import describe_permissions, settle_subject_table
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.lab.building import BuildReport
    from pcdata.lab.status import Counts, Status

app = typer.Typer()


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata build aberdeen-v2 --originals faces")
def build(
    name: Name,
    originals: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of faces, for a new dataset.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Bring cards, samples and manifest up to date. Try: pcdata build demo."""
    from pcdata.lab.building import build

    settle_subject_table(name)
    with progress_bars() as progress:
        report = build(name, originals=originals, jobs=jobs, scheduler=scheduler, progress=progress)
    lines = describe_new_dataset(name, report.created) if report.created else []
    allowed = report.cards.permissions
    if report.cards.new or allowed.unsettled:
        lines += describe_permissions(allowed)
    lines += describe_cards(name, report.cards, to_print=not report.simulated)
    lines += report.conflicts + _describe_build(name, report)
    finish(report, as_json, lines)


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata status lab")
def status(name: Name, as_json: Json = False) -> None:
    """Show counts and coverage, and write the list of cards to reshoot."""
    from pcdata.lab.status import status

    with progress_bars() as progress:
        now = status(name, progress=progress)
    sizes = (
        counted(now.subjects, "subject"),
        counted(now.cards, "card"),
        counted(now.sources, "file"),
    )
    lines = [f"{name}: {', '.join(sizes)}.", *_describe_counts(now.counts)]
    lines += _describe_coverage(now) + _describe_detached(now.detached_decisions)
    lines += [f"Batch {n} was interrupted. Run its `ingest` again." for n in now.unfinished_batches]
    finish(now, as_json, [*lines, _next_step(name, now)])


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
    lines.append(f"Processed {counted(report.processed, 'file')}; {manifest} is up to date.")
    if report.erased:
        lines.append(f"Erased withdrawn cards from {counted(report.erased, 'file')}.")
    lines += _describe_counts(report.counts) + _describe_detached(report.detached_decisions)
    lines += describe_doubts(report.doubts)
    look = f"look at {name / report.contact_sheet.name}, then " if report.contact_sheet else ""
    commands = (f"`pcdata {verb} {quoted(name)}`" for verb in ("status", "view", "evaluate"))
    return [*lines, f"Next: {look}{' or '.join(commands)}."]


def _describe_counts(counts: "Counts") -> list[str]:
    from pcdata.model.reasons import REASONS

    origins = ", ".join(f"{count:,} {origin}" for origin, count in counts.origins.items())
    lines = [
        f"{counted(counts.samples, 'sample')} ({origins or 'none yet'}): "
        f"{counts.accepted:,} accepted, {counts.review:,} to review, {counts.rejected:,} rejected."
    ]
    if counts.reasons:
        rows = [
            (why, n, REASONS[why].advice if why in REASONS else "")
            for why, n in counts.reasons.items()
        ]
        lines += table(("reason", "count", "what to do"), rows)
    if counts.near_duplicates:
        lines.append(f"Near duplicates: {counts.near_duplicates:,}.")
    return lines + ([f"Selfies: {_shares(counts.selfies)}."] if counts.selfies else [])


def _describe_coverage(now: "Status") -> list[str]:
    from rich.filesize import decimal

    covered = now.coverage
    if not covered.wanted:
        return []
    have = covered.wanted - covered.missing
    lines = [f"Coverage: {have:,} of {covered.wanted:,} real captures wanted."]
    groups = {"rig": covered.by_rig, "device": covered.by_device, "lighting": covered.by_lighting}
    lines += [f"  by {title}: {_shares(group)}" for title, group in groups.items() if group]
    if now.reshoot:
        lines.append(f"To shoot: {counted(len(now.reshoot), 'card')}.")
        lines += some(
            [
                f"card {r.number:03d}: {_shares(r.missing)}".replace(" any", " more")
                for r in now.reshoot
            ],
            5,
        )
        needed, free = now.disk.needed_bytes, now.disk.free_bytes
        warning = " Make room first." if needed > free else ""
        lines.append(
            f"The rest will take about {decimal(needed)}; {decimal(free)} is free.{warning}"
        )
    return lines


def _describe_detached(sample_ids: list[str]) -> list[str]:
    if not sample_ids:
        return []
    return ["These decisions are kept, but no card is found at their place now:", *some(sample_ids)]


def _next_step(name: Path, now: "Status") -> str:
    shoot = f"shoot, and `pcdata ingest {quoted(name)} PHOTOS`"
    if not now.cards and not now.sources:
        return f"Next: `pcdata cards {quoted(name)}`."
    if not now.sources:
        return f"Next: print {name / 'print/sheets.pdf'}, {shoot}."
    if not now.up_to_date:
        return f"These figures are out of date. Next: `pcdata build {quoted(name)}`."
    if now.counts.review:
        return f"Next: review the doubtful samples with `pcdata view {quoted(name)}`."
    if now.reshoot_list:
        return f"Next: print {name / 'print/reshoot.html'}, {shoot}."
    return f"Next: `pcdata evaluate {quoted(name)}` or `pcdata export {quoted(name)} --out DIR`."


def _shares(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in counts.items())
