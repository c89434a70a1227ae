"""`doctor` and `fsck`."""

import typer

from pcdata.cli.common import MAINTAIN, Jobs, Json, Name, counted, finish, progress_bars, some
from pcdata.model.shell import quoted

app = typer.Typer()


@app.command(rich_help_panel=MAINTAIN, epilog="Example: pcdata doctor")
def doctor(as_json: Json = False) -> None:
    """Check the installation, and name the fix for whatever is missing."""
    from pcdata.cli.installation import doctor

    found, lines = doctor(), []
    for part in found.parts:
        scope = f" (only for {part.needed_for})" if part.needed_for else ""
        lines.append(
            f"ok       {part.name}" if part.present else f"missing  {part.name}{scope}. {part.fix}"
        )
    verdict = (
        "Ready. Next: `pcdata build demo`." if found.ready else "Not ready. Apply the fixes above."
    )
    finish(found, as_json, [*lines, verdict])
    if not found.ready:
        raise typer.Exit(1)


@app.command(rich_help_panel=MAINTAIN, epilog="Example: pcdata fsck lab")
def fsck(name: Name, jobs: Jobs = None, as_json: Json = False) -> None:
    """Check every precious file against its hash, and rebuild what is disposable."""
    from pcdata.lab.checks import fsck

    with progress_bars() as progress:
        check = fsck(name, jobs=jobs, progress=progress)
    lines = [
        f"Checked {counted(check.checked, 'file')}: {counted(len(check.problems), 'problem')}."
    ]
    if check.unjournalled:
        lines.append("An interrupted ingest left these outside the dataset. Ingest them again:")
        lines += some(check.unjournalled)
    if check.rebuilt:
        again = counted(check.reprocessed, "source")
        lines.append(f"Wrote the print files and the manifest again, and reprocessed {again}.")
    if check.problems:
        lines += some(check.problems, 50)
        lines.append(f"Next: mend those, and run `pcdata fsck {quoted(name)}` again.")
    finish(check, as_json, lines)
    if check.problems:
        raise typer.Exit(1)
