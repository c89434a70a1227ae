"""`export` and `withdraw`: what leaves the lab, and taking a person out of it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.cli.common import (
    PUBLISH,
    DryRun,
    Jobs,
    Json,
    Name,
    Yes,
    confirm,
    counted,
    finish,
    progress_bars,
    some,
)
from pcdata.cli.subjects import describe_doubts
from pcdata.cli.table_questions import describe_permissions, settle_subject_table
from pcdata.lab.release.formats.registry import DEFAULT_FORMAT, FORMATS
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.lab.erasure.listing import Withdrawn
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
    lines.append(f"It is version {done.version}.")
    if done.changes and done.changes.samples:
        counts = ", ".join(f"{count:,} {how}" for how, count in done.changes.samples.items())
        lines[-1] += f" Samples since {done.changes.since}: {counts}."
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
        lines.append(
            f"{name} is read-only, so this release is recorded in your account. It joins the "
            "journal at your next `export` or `withdraw` on a copy that you can write to."
        )
    if not done.licence:
        lines.append(f"No licence is stated. Fill in 'source' in {name / 'recipe.yaml'}.")
    if done.unstated:
        keys = " and ".join(f"'{key}'" for key in done.unstated)
        lines.append(f"To say who publishes it, fill in {keys} under 'release' in the recipe.")
    return [*lines, f"Next: read {out / 'README.md'}, which says how to load it, then share it."]


@app.command(rich_help_panel=PUBLISH, epilog="Example: pcdata withdraw demo drawn-03")
def withdraw(
    name: Name,
    subject: Annotated[
        str, typer.Argument(metavar="SUBJECT", help="The subject's name or pseudonym.")
    ],
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="The doubtful face in this file is theirs: blank it."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="The doubtful face in this file is somebody else's."),
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Erase a person who takes back consent, for good."""
    from pcdata.removal import withdraw

    run = partial(withdraw, name, subject, also=also or (), keep=keep or (), jobs=jobs)
    with progress_bars() as progress:
        plan = run(dry_run=True, progress=progress)
    if dry_run:
        next_step = "Nothing was erased. Next: run it without --dry-run."
        return finish(
            plan, as_json, [*_describe_plan(plan), *_describe_lookalikes(plan), next_step]
        )
    if also or not plan.already_withdrawn:
        typer.echo("\n".join(_describe_plan(plan)), err=True)
        confirm(f"Erase {subject}? This cannot be undone.", yes)
    with progress_bars() as progress:
        done = run(as_listed=plan, progress=progress)
    finish(done, as_json, _describe_erasure(name, subject, done))


def _describe_plan(plan: "Withdrawn") -> list[str]:
    files = plan.deleted + plan.replaced
    guessed = [f"{file.name} (sample {key})" for file in files for key in file.by_looks]
    sections = {
        "Originals to delete": plan.originals,
        "Further pictures to delete": plan.pictures,
        "Cards to delete, with their artwork": [f"card {number}" for number in plan.cards],
        "Files to delete, with their crops and templates": [file.name for file in plan.deleted],
        "Files to replace by a copy with their card blanked": [
            f"{file.name} (keeps {counted(file.other_samples, 'sample')})" for file in plan.replaced
        ],
        "Of these, with their portrait where no code names it": [
            file.name for file in files if file.portraits
        ],
        "Of these, with a portrait that seems theirs (--keep FILE if it is not)": [
            file.name for file in files if file.unexplained
        ],
        "Other files to delete": list(map(str, plan.other_files)),
        "Releases that hold them, which stay": [str(each.folder) for each in plan.releases],
    }
    lines = [
        line
        for heading, items in sections.items()
        for line in ([f"{heading} ({len(items):,}):", *some(items)] if items else [])
    ]
    if guessed:
        lines.append("These go because they look like them. Relabel any that is somebody else:")
    return lines + some(guessed, len(guessed))


def _describe_lookalikes(plan: "Withdrawn") -> list[str]:
    heading = "These may be them, and are not erased unless you say so:"
    return [heading, *describe_doubts(plan.lookalikes)] if plan.lookalikes else []


def _describe_erasure(name: Path, subject: str, done: "Withdrawn") -> list[str]:
    gone = [counted(len(done.originals), "original"), counted(len(done.cards), "card")]
    gone += [counted(len(done.pictures), "further picture")] * bool(done.pictures)
    gone.append(counted(len(done.deleted), "file"))
    lines = [f"Erased {subject}: {', '.join(gone)}."]
    if done.already_withdrawn:
        lines = [f"{subject} had withdrawn already, and is erased."]
    if done.replaced:
        lines.append(f"Blanked their card in {counted(len(done.replaced), 'shared file')}.")
    lines.append("Each build erases later photos of their cards, and asks if it cannot tell.")
    if done.releases:
        lines.append(
            f"These releases hold them as {done.subject_id}, or under a subject whom they were "
            "filed as then. Recall and replace them:"
        )
        lines += [f"  {release.folder} ({release.when[:10]})" for release in done.releases]
    if done.files_without_card:
        lines.append(
            f"Kept {counted(done.files_without_card, 'file')} with no card, in which their "
            f"portrait was not found. `pcdata forget {quoted(name)} --no-card` deletes such files."
        )
    lines += _describe_lookalikes(done)
    paper = [f"the paper cards numbered {', '.join(map(str, done.cards))}"] * bool(done.cards)
    own = [*map(str, done.yours_to_clear), *paper, "the phones and folders that you ingested from"]
    own.append("backups and copies")
    return [*lines, "Next: clear them from what pcdata does not touch:", *some(own, len(own))]
