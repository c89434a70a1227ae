"""An evaluation's results as rows of text, for the terminal and for the report alike."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from pcdata.biometrics.template_layout import TEMPLATE_KINDS
from pcdata.lab.evaluation.results import (
    FAR_TARGETS,
    DocFaceResult,
    Evaluation,
    Figures,
    Group,
    SelfieRates,
)

_TITLES = {
    "loss": "Each loss",
    "sharing": "Shared against sibling networks",
    "size": "Size of the training set",
}


class ReportTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{100 * rate:.3g}%"


def setting(result: Evaluation) -> str:
    origin = "real and simulated" if result.origin == "all" else result.origin
    form = "" if result.template == "full" else f", template {result.template}"
    form += ", references as a card carries them" if result.as_card else ""
    if result.docface:
        form = ", ".join([" against selfies", *result.docface.options.changes()])
    return f"Matcher {result.matcher}, protocol {result.protocol}, on {origin} captures{form}"


def counts(result: Evaluation) -> str:
    return (
        f"Test subjects: {result.subjects:,}. Genuine pairs: {result.genuine:,}. Impostor pairs: "
        f"{result.impostor:,}. Test captures with no template: {result.failed:,}. Captures of any "
        f"subject in review or rejected, and so not used: {result.not_accepted:,}."
    )


def rates_table(figures: Figures) -> ReportTable:
    named: list[tuple[str, str, float | None]]
    named = [("auc", "AUC", figures.auc), ("eer", "EER", figures.eer)]
    named += [(t, f"FNMR at FMR {percent(float(t))}", r) for t, r in figures.fnmr_at_fmr.items()]
    rows = []
    for key, name, rate in named:
        shown = "{:.6f}".format if key == "auc" else percent
        interval = " to ".join(map(shown, figures.intervals.get(key, ())))
        rows.append([name, shown(rate), interval or "-", figures.cautions.get(key, "")])
    return ReportTable("Error rates", ["Rate", "Value", "95% interval", "Caution"], rows)


def groups_table(title: str, groups: Sequence[Group]) -> ReportTable:
    header = ["Group", "Subjects", "Genuine", "Impostor", "No template", "EER", "FNMR"]
    rows = [
        [
            group.name,
            *(f"{n:,}" for n in (group.subjects, group.genuine, group.impostor, group.failed)),
            percent(group.eer),
            percent(group.fnmr),
            " to ".join(map(percent, group.fnmr_interval or ())) or "-",
            percent(group.fmr),
            "too few subjects" if group.too_few else "",
        ]
        for group in groups
    ]
    return ReportTable(title, [*header, "95% interval", "FMR", "Caution"], rows)


def further_tables(result: Evaluation) -> list[ReportTable]:
    """Those that this result has anything for."""
    tables = [_other_pictures(result), _forgeries(result), _table_1(result)]
    return [table for table in tables if table.rows] + _docface_tables(result.docface)


def _other_pictures(result: Evaluation) -> ReportTable:
    others = result.other_pictures
    rows = (
        [[f"{others.subjects:,}", f"{others.pairs:,}", percent(others.matched)]] if others else []
    )
    return ReportTable("Other pictures of the same person", ["Subjects", "Pairs", "Matched"], rows)


def _forgeries(result: Evaluation) -> ReportTable:
    header = ["Kind", "Cards", "Captures", "Pass verify", "Of test subjects", "Pass the matcher"]
    rows = [
        [
            each.kind,
            f"{each.cards:,}",
            f"{each.captures:,}",
            percent(each.passes_verify),
            f"{each.tested:,}",
            percent(each.passes_matcher),
        ]
        for each in result.forgeries
    ]
    return ReportTable("Forged cards", header, rows)


def _table_1(result: Evaluation) -> ReportTable:
    rows = []
    for row in result.table_1:
        kind = TEMPLATE_KINDS[row.template]
        size = f"{kind.geometric} G + {kind.texture} T"
        lines = [(f"here, {n}", f.auc, f.fnmr_at_fmr["0.01"], f.eer) for n, f in row.ours.items()]
        lines += [
            (f"paper, {n}", p.auc, p.fnmr_at_fmr_1_percent, p.eer) for n, p in row.paper.items()
        ]
        for line, (source, auc, fnmr, eer) in enumerate(lines):
            rows.append(["" if line else size, source, f"{auc:.6f}", percent(fnmr), percent(eer)])
    header = ["Template", "Source", "AUC", "FNMR at FMR 1%", "EER"]
    return ReportTable(
        "Table 1 of Medvedev et al. (2021), with this dataset's figures", header, rows
    )


def _docface_tables(result: DocFaceResult | None) -> list[ReportTable]:
    if result is None:
        return []
    used = sum(validation.used for validation in result.validations)
    name = f"DocFace, tuned in {used} of {len(result.validations)} folds"
    tables = [_rates("Base against tuned", [("Base model", result.base), (name, result)])]
    for comparison, variants in groupby(result.variants, lambda variant: variant.comparison):
        title = f"{_TITLES[comparison]}, tuned in every fold"
        tables.append(_rates(title, [(variant.name, variant) for variant in variants]))
    return [*tables, _validations(result)]


def _rates(title: str, models: list[tuple[str, SelfieRates]]) -> ReportTable:
    header = ["Model", "EER", *(f"VR at FAR {percent(float(far))}" for far in FAR_TARGETS)]
    rows = [
        [name, percent(rates.eer), *map(percent, rates.vr_at_far.values())]
        for name, rates in models
    ]
    return ReportTable(title, header, rows)


def _validations(result: DocFaceResult) -> ReportTable:
    rows = [
        [
            each.fold,
            f"{each.subjects:,}",
            percent(each.base.eer),
            percent(each.tuned.eer) if each.tuned else "not needed",
            f"{each.hint_weight:g}" if each.tuned else "-",
            "tuned" if each.used else "base",
        ]
        for each in result.validations
    ]
    header = ["Fold", "Subjects", "Base EER", "Tuned EER", "Hint weight", "Model used"]
    return ReportTable("On validation subjects", header, rows)
