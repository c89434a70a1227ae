"""A release's `README.md`, filled from the data."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import quantiles

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from pcdata.lab.pipeline.held_back import HeldBack, held_back
from pcdata.lab.release.draft import Draft, Format, column_meaning, is_attribute
from pcdata.lab.release.rows import LABELS, Row
from pcdata.lab.release.selection import GENUINE_PARTS, Selection
from pcdata.model.recipe import Provenance
from pcdata.model.version import __version__

_MEASURES = ("px_per_mm", "tilt_deg", "blur_mm", "brightness", "glare", "occlusion")
_MOST_VALUES = 20


def title(source: Provenance) -> str:
    """Not the dataset's own name, which is part of a local path."""
    return "Print/capture faces" + (f": {source.name}" if source.name else "")


def write_datasheet(
    draft: Draft, format: Format, selection: Selection, left_out: dict[str, int]
) -> None:
    templates = Environment(
        loader=PackageLoader("pcdata.lab.release"),
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    recipe, columns = draft.store.recipe, draft.columns()
    main = [item.row for item in draft.items if item.part == draft.items[0].part]
    grouped = [c for c in columns if c in LABELS or is_attribute(c)]
    page = templates.get_template("datasheet.md").render(
        draft=draft,
        recipe=recipe,
        title=title(recipe.source),
        version=__version__,
        layout=_Markdown(format.layout.strip()),
        subjects=[len({item.row["subject"] for item in table.items}) for table in draft.tables],
        not_accepted=sorted(selection.not_accepted.items()),
        left_out=left_out,
        flagged=lambda column: sum(bool(item.row[column]) for item in draft.items),
        groups={c: _commonest(main, c) for c in grouped},
        held_back=list(_held_back(draft, selection)),
        attacks=sorted(Counter(_attacks(draft)).items()),
        spreads={c: _spread([r[c] for r in main if r[c] is not None]) for c in _MEASURES},
        columns={column: column_meaning(column) for column in columns},
    )
    head = yaml.safe_dump(draft.front_matter, sort_keys=False)
    draft.folder.write(
        "README.md", [(f"---\n{head}---\n" * bool(draft.front_matter) + page).encode()]
    )


class _Markdown(str):
    """pcdata's own markup."""


def _as_text(value: object) -> str:
    """On one line, and with nothing in it that Markdown or HTML would act on."""
    if isinstance(value, _Markdown):
        return value
    text = f"{value:,}" if isinstance(value, int) else " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]|]", r"\\\g<0>", html.escape(text, quote=False))


def _commonest(rows: list[Row], column: str) -> list[tuple[str | None, int]]:
    counts = Counter(row[column] for row in rows)
    return counts.most_common(_MOST_VALUES) if any(counts) else []


def _held_back(draft: Draft, selection: Selection) -> Iterator[tuple[str, str, HeldBack]]:
    """Each attribute's groups, the largest first. Names that are not revealed become numbers."""
    by_attribute = defaultdict(list)
    for group in held_back(draft.store, selection.publishing):
        by_attribute[group.attribute].append(group)
    for number, (attribute, groups) in enumerate(by_attribute.items(), 1):
        groups.sort(key=lambda group: (-group.subjects, -group.captures, group.held_back))
        for rank, group in enumerate(groups, 1):
            if attribute in selection.withheld:
                yield f"withheld attribute {number}", f"group {rank}", group
            else:
                yield attribute, group.value, group


def _attacks(draft: Draft) -> Iterator[tuple[str, str, str]]:
    for item in draft.items:
        if item.part not in (*GENUINE_PARTS, "selfies"):
            yield item.part, item.row["kind"], item.row["presentation"]


def _spread(values: list[float]) -> list[float]:
    """The 5th, 50th and 95th percentiles."""
    cuts = quantiles(values, n=20, method="inclusive") if values[1:] else []
    return [round(cut, 3) for cut in cuts[::9]]
