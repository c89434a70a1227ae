"""`simulate`, `calibrate`, `rigs` and `preview`."""

from pathlib import Path
from typing import Annotated

import typer

from pcdata.cli.common import (
    SIMULATE,
    Jobs,
    Json,
    Name,
    Scheduler,
    Seed,
    counted,
    finish,
    progress_bars,
    some,
    table,
)
from pcdata.model.package_data import DEFAULT_RIG
from pcdata.model.shell import quoted

app = typer.Typer()

_RIG_HELP = "A preset (see `pcdata rigs`) or a rig file."


@app.command(
    rich_help_panel=SIMULATE,
    epilog="Example: pcdata simulate faces --rig office-laser --count 20 --seed 1 --out printed",
)
def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of pictures.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the versions go.")],
    rig: Annotated[str, typer.Option(help=_RIG_HELP)] = DEFAULT_RIG,
    count: Annotated[int, typer.Option(min=1, help="Versions of each picture.")] = 1,
    seed: Seed = 0,
    frames_per_print: Annotated[
        int, typer.Option(min=1, help="How many versions in a row show the same print.")
    ] = 1,
    picture_mm: Annotated[
        float | None, typer.Option(help="The printed long side, in place of the rig's.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Make printed and captured versions of each picture in a folder."""
    from pcdata.lab.calibration.simulate import simulate

    with progress_bars() as progress:
        made = simulate(
            folder,
            out,
            rig=rig,
            count=count,
            seed=seed,
            frames_per_print=frames_per_print,
            picture_mm=picture_mm,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    lines = [
        f"Wrote {counted(made.written, 'simulated version')} of "
        f"{counted(made.pictures, 'picture')} to {out}. Their parameters are in {made.record}."
    ]
    if made.skipped:
        lines.append(f"Skipped {counted(len(made.skipped), 'file')}:")
        lines += some([f"{name}: {why}" for name, why in made.skipped.items()])
    importing = f"pcdata import NAME {quoted(out)} --originals {quoted(folder)}"
    lines.append(f"Next: train on them, or `{importing}`.")
    finish(made, as_json, lines)


@app.command(rich_help_panel=SIMULATE, epilog="Example: pcdata calibrate lab --out lab-rig.yaml")
def calibrate(
    name: Name,
    out: Annotated[Path, typer.Option(metavar="RIG.yaml", help="The rig file to write.")],
    device: Annotated[str | None, typer.Option(help="Fit this device's captures alone.")] = None,
    presentation: Annotated[
        str, typer.Option(help="Fit these recaptures, such as screen, and not direct captures.")
    ] = "direct",
    portrait_mm: Annotated[
        float, typer.Option(help="The printed height of imported portraits. Cards know their own.")
    ] = 30,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Fit a rig to the real captures of a dataset's train subjects."""
    from pcdata.lab.calibration.calibrate import calibrate

    with progress_bars() as progress:
        done = calibrate(
            name,
            out,
            device=device,
            presentation=presentation,
            portrait_mm=portrait_mm,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    lines = []
    for rig in done.rigs:
        which = f" by {rig.device}" if rig.device else ""
        lines.append(
            f"Fitted {rig.path} to {rig.captures:,} captures of {rig.prints} prints{which}."
        )
        shares = [(stage, f"{s:.0%}", f"{1 - s:.0%}") for stage, s in rig.between_prints.items()]
        lines += table(("Variation in", "between prints", "between frames"), shares)
        shift = rig.score_shift
        lines.append(
            f"Real captures lower the {shift.matcher} matcher's score by {shift.real:.3f} "
            f"± {shift.real_spread:.3f}, and this rig by {shift.simulated:.3f} "
            f"± {shift.simulated_spread:.3f}."
        )
        if rig.sheet:
            lines.append(
                f"Compare real and simulated in {rig.sheet}. It shows faces; the rig does not."
            )
    if done.too_few:
        lines.append(f"Too few captures for a rig of their own: {', '.join(done.too_few)}.")
    finish(done, as_json, [*lines, f"Next: `pcdata simulate DIR --rig {quoted(out)} --out DIR2`."])


@app.command(rich_help_panel=SIMULATE, epilog="Example: pcdata rigs")
def rigs(as_json: Json = False) -> None:
    """List the rigs that come with pcdata."""
    from pcdata.lab.calibration.rigs import rigs

    found = rigs()
    rows = [(rig.name, rig.basis, rig.description) for rig in found.rigs]
    lines = table(("Rig", "Basis", "What it stands for"), rows)
    finish(found, as_json, [*lines, "Next: see one with `pcdata preview RIG`."])


@app.command(rich_help_panel=SIMULATE, epilog="Example: pcdata preview photocopy --out copy.jpg")
def preview(
    rig: Annotated[str, typer.Argument(metavar="RIG", help=_RIG_HELP)] = DEFAULT_RIG,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default RIG-preview.jpg.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your picture, in place of drawn faces.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write a sheet that shows what a rig does."""
    from pcdata.lab.calibration.rigs import preview

    made = preview(rig, out, picture=picture, seed=seed)
    next_step = f"Next: look at it, then `pcdata simulate DIR --rig {quoted(rig)} --out DIR2`."
    finish(made, as_json, [f"Wrote {made.sheet}.", next_step])
