"""DocFace's tables, for the terminal and for the report alike."""

from itertools import groupby

from pcdata.lab.evaluation.docface.results import FAR_TARGETS, DocFaceResult, SelfieRates
from pcdata.lab.evaluation.tables import ReportTable, percent

_TITLES = {
    "loss": "Each loss",
    "sharing": "Shared against sibling networks",
    "size": "Size of the training set",
}


def docface_tables(result: DocFaceResult | None) -> list[ReportTable]:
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
