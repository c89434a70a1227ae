"""The commands that measure: `pretrain`, `evaluate` and `rectify`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pcdata.biometrics.matchers.registry import DEFAULT_MATCHER, DETECTOR_CHOICES, MATCHER_CHOICES
from pcdata.cli.common import (
    MEASURE,
    Jobs,
    Json,
    Seed,
    counted,
    finish,
    progress_bars,
    some,
    table,
)
from pcdata.model.errors import PcdataError
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.lab.evaluation.results import Detection, Evaluation
    from pcdata.rectification.reference import Rectified

app = typer.Typer()

Origins = Literal["real", "simulated", "all"]
_CORNERS = ("top left", "top right", "bottom right", "bottom left")
_FEW_FEATURES = 40


def _option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="With --matcher docface", **settings)


_ACCELERATORS = "cpu, cuda, cuda:N or mps; by default a CUDA GPU if there is one."

Backbone = Annotated[
    str | None, _option(help="dlib (the default), a model's folder, or its name on Hugging Face.")
]
Layers = Annotated[
    Literal["heads", "all"] | None,
    _option(help="What to tune: heads (the default for dlib) or all (for the others)."),
]
Loss = Annotated[
    Literal["mps", "am-softmax", "l2-softmax"] | None,
    _option(help="mps (the default), am-softmax or l2-softmax."),
]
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


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@app.command(
    rich_help_panel=MEASURE,
    epilog="Example: pcdata evaluate lab --matcher dlib --matcher arcface.onnx --against selfies "
    "--protocol everyone",
)
def evaluate(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="A dataset or a release.")],
    matcher: Annotated[
        list[str] | None,
        typer.Option(help=f"{MATCHER_CHOICES}. By default {DEFAULT_MATCHER}. Repeat to compare."),
    ] = None,
    against: Annotated[
        Literal["originals", "selfies"] | None,
        typer.Option(metavar="WHAT", help="Match captures to originals (the default) or selfies."),
    ] = None,
    detector: Annotated[
        list[str] | None,
        typer.Option(help=f"Test a detector of attacks instead: {DETECTOR_CHOICES}."),
    ] = None,
    protocol: Annotated[
        str | None,
        typer.Option(
            help="all-pairs (the default), paper, k-fold (docface's default), everyone (nothing is "
            "trained), leave-device-out, leave-printer-out or leave-instrument-out."
        ),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Use k-fold with this many folds; by default 5.")
    ] = None,
    train_on: Annotated[
        Path | None, typer.Option(metavar="OTHER", help="Train on another dataset.")
    ] = None,
    origin: Annotated[
        Origins | None,
        typer.Option(help="Use real (the default, if there are any), simulated or all captures."),
    ] = None,
    train_origin: Annotated[
        Origins | None, typer.Option(help="Captures to train on, if not the same.")
    ] = None,
    template: Annotated[
        str, typer.Option(help="full, or by PCA 120g160t, 100g160t, 136g140t or 136g120t.")
    ] = "full",
    as_card: Annotated[
        bool, typer.Option("--as-card", help="Quantise each reference as a card carries it.")
    ] = False,
    table_1: Annotated[
        bool, typer.Option("--table-1", help="Print the paper's Table 1 beside these figures.")
    ] = False,
    max_pairs: Annotated[
        int, typer.Option(min=1000, help="Past this many test pairs, sample the impostors.")
    ] = 2_000_000,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the report and the score files.")
    ] = None,
    backbone: Backbone = None,
    layers: Layers = None,
    loss: Loss = None,
    margin: Margin = None,
    shared: Shared = False,
    steps: Steps = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    accelerator: Accelerator = None,
    no_fuse: NoFuse = False,
    compare: Compare = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Measure face matchers or a detector of attacks, and write a report, tables and figures."""
    from pcdata.lab.evaluation.evaluate import evaluate

    if detector and len(detector) > 1:
        raise PcdataError("One run tests one detector. Run the command for each.")
    options = _given(
        backbone=backbone, layers=layers, loss=loss, margin=margin, shared=shared or None,
        steps=steps, batch_size=batch_size, learning_rate=learning_rate,
        accelerator=accelerator, fuse=False if no_fuse else None, compare=compare or None,
    )  # fmt: skip
    with progress_bars() as progress:
        result = evaluate(
            name,
            matcher,
            against=against,
            detector=detector[0] if detector else None,
            protocol=protocol,
            folds=folds,
            train_on=train_on,
            origin=origin,
            train_origin=train_origin,
            template=template,
            as_card=as_card,
            table_1=table_1,
            docface=options,
            max_pairs=max_pairs,
            seed=seed,
            out=out,
            jobs=jobs,
            progress=progress,
        )
    finish(result, as_json, _describe_evaluation(result))


def _describe_evaluation(result: "Evaluation | Detection") -> Iterator[str]:
    from pcdata.lab.evaluation import tables, wording

    yield from (f"{wording.setting(result)}.", wording.counts(result))
    for each in tables.terminal_tables(result):
        yield from ("", each.title, *table(each.header, each.as_text()))
    yield from ("", *result.notes, "", result.finding)
    yield from (f"Warning: {warning}" for warning in result.warnings)
    yield f"Next: open {result.report}. Its tables, figures and scores are beside it."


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

    settings = _given(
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


@app.command(
    rich_help_panel=MEASURE,
    epilog="Example: pcdata rectify photo.jpg --reference poster.png --out straight.png",
)
def rectify(
    photo: Annotated[Path, typer.Argument(metavar="PHOTO", help="The photo to search.")],
    reference: Annotated[
        Path, typer.Option(metavar="IMAGE", help="The flat picture to find, seen straight on.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the rectified picture (PNG or JPEG).")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find any flat reference in a photo. Exits with 1 if it is not there."""
    from pcdata.rectification import reference as library

    result = library.rectify(photo, reference, out)
    finish(result, as_json, _words(result))
    if result.corners is None:
        raise typer.Exit(1)


def _words(result: "Rectified") -> Iterator[str]:
    if result.corners is None:
        yield "Not found."
        if result.reference_features < _FEW_FEATURES:
            yield "The reference is too plain to match. Use one with more text or detail."
        else:
            yield "If it is in the photo, reshoot it closer, sharper or more nearly straight on."
        return
    yield "Found, mirrored." if result.mirrored else "Found."
    rows = [(name, x, y) for name, (x, y) in zip(_CORNERS, result.corners, strict=True)]
    yield from table(("corner", "x", "y"), rows)
    yield f"Saved {result.out}." if result.out else "Add --out FILE to save the rectified picture."
