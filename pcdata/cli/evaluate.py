"""`evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pcdata.biometrics.matchers.registry import CHOICES, DEFAULT_MATCHER
from pcdata.cli import docface
from pcdata.cli.common import (
    MEASURE,
    Jobs,
    Json,
    Name,
    Seed,
    finish,
    progress_bars,
    table,
)

if TYPE_CHECKING:
    from pcdata.lab.evaluation.results import Evaluation

app = typer.Typer()
Origins = Literal["real", "simulated", "all"]


@app.command(rich_help_panel=MEASURE, epilog="Example: pcdata evaluate lab --matcher ann --folds 5")
def evaluate(
    name: Name,
    matcher: Annotated[str, typer.Option(help=f"{CHOICES}.")] = DEFAULT_MATCHER,
    protocol: Annotated[
        str | None,
        typer.Option(
            help="all-pairs (the default), paper, k-fold (for docface) or leave-device-out."
        ),
    ] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Use k-fold with this many folds; by default 5.")
    ] = None,
    train_on: Annotated[
        Path | None, typer.Option(metavar="OTHER", help="Train on another dataset.")
    ] = None,
    origin: Annotated[
        Origins | None, typer.Option(help="Captures to use; by default real, if there are any.")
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
    backbone: docface.Backbone = None,
    layers: docface.Layers = None,
    loss: docface.Loss = None,
    margin: docface.Margin = None,
    shared: docface.Shared = False,
    steps: docface.Steps = None,
    batch_size: docface.BatchSize = None,
    learning_rate: docface.LearningRate = None,
    accelerator: docface.Accelerator = None,
    no_fuse: docface.NoFuse = False,
    compare: docface.Compare = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Train a matcher on the train subjects, score the test subjects, and write a report."""
    from pcdata.lab.evaluation.evaluate import evaluate

    options = docface.given(
        backbone=backbone, layers=layers, loss=loss, margin=margin, shared=shared or None,
        steps=steps, batch_size=batch_size, learning_rate=learning_rate,
        accelerator=accelerator, fuse=False if no_fuse else None, compare=compare or None,
    )  # fmt: skip
    with progress_bars() as progress:
        result = evaluate(
            name,
            matcher,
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
    finish(result, as_json, describe_evaluation(result))


def describe_evaluation(result: "Evaluation") -> list[str]:
    from pcdata.lab.evaluation import tables
    from pcdata.lab.evaluation.docface.tables import docface_tables

    shown = [tables.rates_table(result), *tables.further_tables(result)]
    shown += docface_tables(result.docface)
    if len(result.folds) > 1:
        shown.append(tables.groups_table("By fold", result.folds))
    lines = [f"{tables.setting(result)}.", tables.counts(result)]
    for each in shown:
        lines += ["", each.title, *table(each.header, each.rows)]
    return [*lines, "", *result.notes, f"Next: open {result.report}. Score files are beside it."]
