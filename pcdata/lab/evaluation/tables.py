"""A result as tables, for the terminal, the report, a spreadsheet and LaTeX alike."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from pcdata.biometrics.template_layout import TEMPLATE_KINDS
from pcdata.lab.evaluation.results import (
    Detection,
    DetectorRates,
    Estimate,
    Evaluation,
    Figures,
    Group,
    Interval,
    MatcherResult,
    SelfieRates,
)
from pcdata.lab.evaluation.wording import facet_title, percent, rate_range

_FORMS = {"rate": percent, "auc": "{:.6f}".format, "gap": "{:.2f}".format}
_FORMS |= {"score": "{:.3g}".format, "count": "{:,}".format}
_COMPARISONS = {
    "loss": "each loss",
    "sharing": "shared against sibling networks",
    "size": "size of the training set",
}
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\N{PRIME}": "$'$",
}


class Number(NamedTuple):
    value: float | None
    interval: Interval | None = None
    form: Literal["rate", "auc", "gap", "score", "count"] = "rate"

    @property
    def text(self) -> str:
        return "-" if self.value is None else _FORMS[self.form](self.value)

    @property
    def range(self) -> str:
        if self.value is None or self.interval is None:
            return ""
        if self.form == "rate":
            return rate_range(self.value, self.interval)
        low, high = map(_FORMS[self.form], self.interval)
        return f"at least {low}" if (self.form, self.value) == ("auc", 1) else f"{low} to {high}"


Cell: TypeAlias = str | Number


class ResultTable(NamedTuple):
    name: str
    """Of its files."""
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def as_text(self) -> list[list[str]]:
        return [[_text(cell) for cell in row] for row in self.rows]

    def as_csv(self) -> str:
        """Rates are fractions, and an interval has two columns of its own."""
        columns: list[Sequence[object]] = []
        for heading, *cells in zip(self.header, *self.rows, strict=True):
            name = str(heading).replace("\N{PRIME}", " prime")
            columns.append([name, *(_inert(c) if isinstance(c, str) else c.value for c in cells)])
            ends = [getattr(cell, "interval", None) or (None, None) for cell in cells]
            if any(low is not None for low, _ in ends):
                columns += zip((f"{name} low", f"{name} high"), *ends, strict=True)
        content = io.StringIO()
        csv.writer(content, lineterminator="\n").writerows(zip(*columns, strict=True))
        return content.getvalue()

    def as_latex(self) -> str:
        """A `tabular` in the style of booktabs, with each interval below its value."""
        sides = "".join("l" if isinstance(cell, str) else "r" for cell in self.rows[0])
        heads = [_stacked(heading, side) for heading, side in zip(self.header, sides, strict=True)]
        lines = [heads]
        for row in self.rows:
            lines.append(
                [_latex(cell) if isinstance(cell, str) else _signed(cell.text) for cell in row]
            )
            ranges = [getattr(cell, "range", "") for cell in row]
            if any(ranges):
                lines.append([text and f"{{\\scriptsize {_signed(text)}}}" for text in ranges])
        head, *body = (" & ".join(line) + r" \\" for line in lines)
        opening = (
            f"% {' '.join(self.title.split())}. Needs booktabs.\n\\begin{{tabular}}{{{sides}}}"
        )
        return "\n".join(
            [opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", "\\end{tabular}\n"]
        )


def main_tables(result: Evaluation | Detection) -> list[ResultTable]:
    """Give the headline rates, and whatever else this result has anything for."""
    if isinstance(result, Detection):
        worst = [result.model_copy(update={"name": "worst kind", "d_eer": None})]
        rows = [*result.kinds, *([*worst, result.pooled] if result.kinds[1:] else [])]
        return [_detector_table("detection", "Error rates", "Attack", rows)]
    tables = [_rates(result), _mmpmr(result), _forgeries(result), _other_pictures(result)]
    return [table for table in (*tables, _table_1(result), *_docface(result)) if table.rows]


def breakdowns(result: Evaluation | Detection) -> list[ResultTable]:
    """Give a table for each way of grouping the captures, and for the folds if they are several."""
    if isinstance(result, Detection):
        parts = result.groups | ({"fold": result.folds} if result.folds[1:] else {})
        return [_detector_table(f"by-{f}", f"By {f}", f, groups) for f, groups in parts.items()]
    facets: dict[str, list[tuple[str, Group]]] = {}
    for each in result.matchers:
        for facet, groups in (
            each.groups | ({"fold": each.folds} if each.folds[1:] else {})
        ).items():
            facets.setdefault(facet, []).extend((each.matcher, group) for group in groups)
    return [_groups(facet, groups) for facet, groups in facets.items()]


def discard_table(result: Evaluation) -> ResultTable:
    rows: list[list[Cell]] = [
        [each.matcher, measure, Number(discarded), Number(fnmr)]
        for each in result.matchers
        for measure, curve in each.discard.items()
        for discarded, fnmr in zip(curve.discarded, curve.fnmr, strict=True)
    ]
    return ResultTable(
        "discard", "Error against discard", ["Matcher", "Measure", "Discarded", "FNMR"], rows
    )


def terminal_tables(result: Evaluation | Detection) -> Iterator[ResultTable]:
    """Give the main tables and the folds. Only a matcher's rates have room for intervals."""
    rates, *further = main_tables(result)
    if isinstance(result, Detection):
        further = [rates]
    else:
        for matcher, rows in groupby(rates.rows, lambda row: row[0]):
            _, (_, *media), *turned = zip(rates.header, *rows, strict=True)
            yield ResultTable("", f"Error rates: {matcher}", ["", *map(str, media)], turned)
    yield from (_without_intervals(table) for table in further)
    yield from (_without_intervals(t) for t in breakdowns(result) if t.name == "by-fold")


def _rates(result: Evaluation) -> ResultTable:
    rows = [
        [each.matcher, medium, *_figures(figures)]
        for each in result.matchers
        for medium, figures in (("digital", each.digital), ("printed", each))
        if figures
    ]
    at_fmr = [f"FNMR at FMR {percent(float(target))}" for target in result.fnmr_at_fmr]
    header = ["Matcher", "Picture", "EER", *at_fmr, "AUC", "d\N{PRIME}", "Shift"]
    return ResultTable("rates", "Error rates", header, rows)


def _figures(figures: Figures) -> list[Cell]:
    rates = {"eer": figures.eer, **figures.fnmr_at_fmr}
    return [
        *(Number(rate, figures.intervals.get(key)) for key, rate in rates.items()),
        Number(figures.auc, figures.intervals.get("auc"), "auc"),
        Number(figures.d_prime, figures.intervals.get("d_prime"), "gap"),
        _estimate(figures.shift if isinstance(figures, MatcherResult) else None, "score"),
    ]


def _groups(facet: str, groups: Sequence[tuple[str, Group]]) -> ResultTable:
    rows = [
        [
            matcher,
            group.name,
            *_counts(group.subjects, group.genuine),
            Number(group.eer),
            Number(group.fnmr, group.fnmr_interval),
            Number(group.fmr),
            _estimate(group.d_prime, "gap"),
            _estimate(group.shift, "score"),
        ]
        for matcher, group in groups
    ]
    header = [
        "Matcher",
        _heading(facet),
        "Subjects",
        "Genuine pairs",
        "EER",
        "FNMR",
        "FMR",
        "d\N{PRIME}",
        "Shift",
    ]
    if any(group.failed for _, group in groups):
        header.append("Not scored")
        rows = [
            [*row, *_counts(group.failed)] for row, (_, group) in zip(rows, groups, strict=True)
        ]
    return ResultTable(f"by-{facet}", f"By {facet_title(facet)}", header, rows)


def _mmpmr(result: Evaluation) -> ResultTable:
    rows = [
        [
            each.matcher,
            f"{morphs.by.removeprefix('picture ')}: {morphs.name}",
            *_counts(morphs.morphs, morphs.captures),
            *(
                _estimate(rates[t])
                for t in morphs.printed
                for rates in (morphs.digital, morphs.printed)
            ),
        ]
        for each in result.matchers
        for morphs in each.mmpmr
    ]
    rates = [
        f"{medium} at FMR {fmr}" for fmr in ("1%", "0.1%") for medium in ("Digital", "Printed")
    ]
    header = ["Matcher", "Group", "Morphs", "Captures", *rates]
    return ResultTable("mmpmr", "Morphs that match every contributor (MMPMR)", header, rows)


def _forgeries(result: Evaluation) -> ResultTable:
    header = ["Matcher", "Kind", "Cards", "Captures", "Pass verify", "Tested", "Pass the matcher"]
    rows = [
        [
            each.matcher,
            forged.kind,
            *_counts(forged.cards, forged.captures),
            Number(forged.passes_verify),
            *_counts(forged.tested),
            Number(forged.passes_matcher),
        ]
        for each in result.matchers
        for forged in each.forgeries
    ]
    return ResultTable("forgeries", "Forged cards", header, rows)


def _other_pictures(result: Evaluation) -> ResultTable:
    rows = [
        [each.matcher, *_counts(others.subjects, others.pairs), Number(others.matched)]
        for each in result.matchers
        if (others := each.other_pictures)
    ]
    header = ["Matcher", "Subjects", "Pairs", "Matched"]
    return ResultTable("other-pictures", "Other pictures of the same person", header, rows)


def _table_1(result: Evaluation) -> ResultTable:
    rows: list[list[Cell]] = []
    for row in result.table_1:
        kind = TEMPLATE_KINDS[row.template]
        size = f"{kind.geometric} G + {kind.texture} T"
        lines = [(f"here, {n}", f.auc, f.fnmr_at_fmr["0.01"], f.eer) for n, f in row.ours.items()]
        lines += [
            (f"paper, {n}", p.auc, p.fnmr_at_fmr_1_percent, p.eer) for n, p in row.paper.items()
        ]
        for source, auc, fnmr, eer in lines:
            rows.append([size, source, Number(auc, form="auc"), Number(fnmr), Number(eer)])
    header = ["Geometry and texture values", "Source", "AUC", "FNMR at FMR 1%", "EER"]
    title = "Table 1 of Medvedev et al. (2021), with this dataset's figures"
    return ResultTable("table-1", title, header, rows)


def _docface(result: Evaluation) -> Iterator[ResultTable]:
    for docface in filter(None, (each.docface for each in result.matchers)):
        used = sum(validation.used for validation in docface.validations)
        name = f"DocFace, tuned in {used} of {len(docface.validations)} folds"
        yield _models("base", "base against tuned", [("Base model", docface.base), (name, docface)])
        for comparison, variants in groupby(docface.variants, lambda variant: variant.comparison):
            title = f"{_COMPARISONS[comparison]}, tuned in every fold"
            yield _models(comparison, title, [(variant.name, variant) for variant in variants])
        rows = [
            [
                each.fold,
                *_counts(each.subjects),
                Number(each.base.eer),
                Number(each.tuned.eer if each.tuned else None),
                Number(each.hint_weight if each.tuned else None, form="score"),
                "tuned" if each.used else "base",
            ]
            for each in docface.validations
        ]
        header = ["Fold", "Subjects", "Base EER", "Tuned EER", "Hint weight", "Model used"]
        yield ResultTable("docface-validation", "DocFace: on validation subjects", header, rows)


def _models(name: str, title: str, models: Sequence[tuple[str, SelfieRates]]) -> ResultTable:
    at_fmr = [f"FNMR at FMR {percent(float(target))}" for target in models[0][1].fnmr_at_fmr]
    rows: list[list[Cell]] = [
        [model, *map(Number, (r.eer, *r.fnmr_at_fmr.values()))] for model, r in models
    ]
    return ResultTable(f"docface-{name}", f"DocFace: {title}", ["Model", "EER", *at_fmr], rows)


def _detector_table(
    name: str, title: str, facet: str, parts: Sequence[DetectorRates]
) -> ResultTable:
    rows: list[list[Cell]] = []
    for part in parts:
        rates = {
            "apcer": part.apcer,
            "bpcer": part.bpcer,
            "d_eer": part.d_eer,
        } | part.bpcer_at_apcer
        numbers = [Number(rate, part.intervals.get(key)) for key, rate in rates.items()]
        rows.append([part.name, *_counts(part.attacks, part.bona_fide), *numbers])
    at_apcer = [f"BPCER at APCER {percent(float(target))}" for target in parts[0].bpcer_at_apcer]
    header = [_heading(facet), "Attacks", "Bona fide", "APCER", "BPCER", "D-EER", *at_apcer]
    return ResultTable(name, title, header, rows)


def _heading(facet: str) -> str:
    title = facet_title(facet)
    return title[0].upper() + title[1:]


def _counts(*counts: int) -> list[Cell]:
    return [Number(count, form="count") for count in counts]


def _estimate(found: Estimate | None, form: Literal["rate", "gap", "score"] = "rate") -> Number:
    return Number(found.value, found.interval, form) if found else Number(None)


def _without_intervals(table: ResultTable) -> ResultTable:
    return table._replace(rows=[[getattr(c, "text", c) for c in row] for row in table.rows])


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    return f"{cell.text} ({cell.range})" if cell.range else cell.text


def _inert(text: str) -> str:
    """A spreadsheet takes text that starts with a sign for a formula."""
    return text if not text or text[0].isalnum() else f"'{text}"


def _latex(text: str) -> str:
    return "".join(_LATEX.get(letter, letter) for letter in " ".join(text.split()))


def _signed(number: str) -> str:
    return "--" if number == "-" else re.sub(r"(?<!e)-", "$-$", _latex(number))


def _stacked(heading: str, side: str) -> str:
    """On two lines, if it is long."""
    lines = _latex(heading).replace(" at ", r" at\\").replace(" pairs", r"\\pairs")
    return f"\\shortstack[{side}]{{{lines}}}" if r"\\" in lines else lines
