"""`pretrain`, and the options that `evaluate` has for DocFace."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pcdata.cli.common import MEASURE, Jobs, Json, Seed, counted, finish, progress_bars, some
from pcdata.model.shell import quoted

app = typer.Typer()


def _option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="With --matcher docface", **settings)


_ACCELERATORS = "cpu, cuda, cuda:N or mps; by default a CUDA GPU if there is one."

Backbone = Annotated[
    str | None, _option(help="dlib (the default), a model's folder, or its name on Hugging Face.")
]
Layers = Annotated[
    Literal["heads", "all"] | None,
    _option(help="What to tune; by default heads for dlib, and all for the others."),
]
Loss = Annotated[Literal["mps", "am-softmax", "l2-softmax"] | None, _option(help="By default mps.")]
Margin = Annotated[float | None, _option(help="By default 0.5 for mps, and 5 for am-softmax.")]
Shared = Annotated[bool, _option("--shared", help="One network for ID photos and selfies.")]
Steps = Annotated[int | None, _option(help="By default 800.")]
BatchSize = Annotated[int | None, _option(help="Pictures in a step; by default 256.")]
LearningRate = Annotated[float | None, _option(help="By default 0.01; 0.001 for all of dlib.")]
Accelerator = Annotated[str | None, _option(help=_ACCELERATORS)]
NoFuse = Annotated[bool, _option("--no-fuse", help="Score each selfie alone.")]
Compare = Annotated[
    list[str] | None, _option(metavar="WHAT", help="Add a table: loss, sharing, size or all.")
]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@app.command(rich_help_panel=MEASURE, epilog="Example: pcdata pretrain faces --out base-model")
def pretrain(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder for each person.")],
    out: Annotated[Path, typer.Option(metavar="DIR2", help="A new folder for the model.")],
    steps: Annotated[int | None, typer.Option(help="By default 280,000.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="By default 256.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="By default 0.1.")] = None,
    margin: Annotated[float | None, typer.Option(help="AM-Softmax's; by default 5.")] = None,
    accelerator: Annotated[str | None, typer.Option(help=_ACCELERATORS)] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Train DocFace's Face-ResNet on a folder of faces. Run it again to resume."""
    from pcdata.lab.evaluation.docface.pretrain import pretrain

    settings = given(
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        margin=margin,
        accelerator=accelerator,
    )
    with progress_bars() as progress:
        result = pretrain(folder, out, seed=seed, jobs=jobs, progress=progress, **settings)
    lines = [
        f"Trained for {counted(result.steps, 'step')} on {counted(result.faces, 'face')} of "
        f"{result.subjects:,} people, to a loss of {result.loss:.3g}. Wrote {result.model}."
    ]
    if result.left_out:
        lines += ["Left out, as unreadable or with no face:", *some(result.left_out)]
    then = f"Next: `pcdata evaluate NAME --matcher docface --backbone {quoted(out)}`."
    finish(result, as_json, [*lines, then])
