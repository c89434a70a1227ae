"""`forget`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.cli.common import (
    CAPTURE,
    DryRun,
    Jobs,
    Json,
    Name,
    Yes,
    confirm,
    counted,
    finish,
    say,
    some,
)

if TYPE_CHECKING:
    from pcdata.removal import Forgotten

app = typer.Typer()


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata forget lab --no-card")
def forget(
    name: Name,
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Names, hashes or sample ids.")
    ] = None,
    no_card: Annotated[
        bool, typer.Option("--no-card", help="All files in which no card was found.")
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
    lines = [*_forgotten_files(result), closing] if result.files else ["Nothing to forget."]
    finish(result, as_json, lines)


def _forgotten_files(plan: "Forgotten") -> list[str]:
    lines = some([file.name for file in plan.files], len(plan.files) if plan.dry_run else 30)
    accepted = sum(file.accepted for file in plan.files)
    if accepted:
        lines.append(f"These hold {counted(accepted, 'accepted sample')}.")
    if plan.evaluations:
        lines += ["Evaluations that may show them go too:", *some(list(map(str, plan.evaluations)))]
    return lines
