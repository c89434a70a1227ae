"""`init`: a new dataset's folder, its commented recipe, and the recipes that are built in."""

import io
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pcdata.lab.issuing.grouping import group_pictures
from pcdata.lab.issuing.picture_table import (
    PictureRow,
    SeveralTables,
    no_originals,
    read_picture_table,
)
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.recipe import Provenance, Recipe
from pcdata.model.settings_file import validate_settings
from pcdata.store.files import write_atomic
from pcdata.store.store import Store
from pcdata.store.subject_table import Permissions, SubjectTable, permissions

_TEMPLATE = """\
# The recipe of this dataset. After a change, run `pcdata build` again.
# Paths are absolute, or relative to this folder. Cards already issued never change.

# The folder of faces. A subfolder is a subject; a loose file is its own subject.
originals: <originals>
# Groups loose files by name, without its ending. For anna1.jpg: '(?P<subject>[a-z]+)\\d*'
subject_pattern: <subject_pattern>
# Use that pattern inside subfolders that hold several subjects.
mixed_subfolders: <mixed_subfolders>
# Which of a subject's pictures get a card: most-frontal or all.
choose: <choose>
# Choose among the pictures whose names match this pattern, such as 'neutral'.
prefer: <prefer>
# A table of subjects (CSV, XLSX, XLS or ODS): attributes, consent and card text.
# pcdata asks about sheets and columns that it does not know, and notes them in subject_table.
subjects: <subjects>
# A table of further pictures to print, such as morphs. Its columns are file, subject (the one
# claimed), kind and pictured (everyone in it, joined by +). Any others are attributes.
pictures: <pictures>

# Where the faces come from. Releases repeat this.
source:
  name: <source.name>
  url: <source.url>
  licence: <source.licence>
  citation: <source.citation>
  redistribution: <source.redistribution>  # true or false: may the faces be passed on?

# Who publishes the releases, and where.
release:
  creator: <release.creator>  # the lab or organisation
  url: <release.url>  # the release's web page; null for the source's
  date_published: <release.date_published>  # null for the day of the first export
  version: <release.version>  # null to count up from 1.0.0

paper: <paper>  # A4, Letter, 10x15, or millimetres such as 130x180
cards:
  copies: <cards.copies>  # cards for each chosen picture
  imported: <cards.imported>  # with no folder of faces, make cards of imported originals
  printer: <cards.printer>  # recorded with each print run
  stock: <cards.stock>  # the kind of paper
  show_name: <cards.show_name>
  layout: <cards.layout>  # passport, or a layout file of your own design
  crop: <cards.crop>  # false prints pictures that are already cropped as they are
  code_picture: <cards.code_picture>  # the picture that the Graphic Code shows
  code_key: <cards.code_key>  # chooses the Graphic Code's dictionary
  template: <cards.template>  # or a compressed one, such as 100g160t

# Forged cards to add, such as {swap: 5, warp: 5, morph: 5, foreign-signature: 2}.
attacks: <attacks>

# The shot plan: the set-ups to capture every card with, such as [pixel-daylight, flatbed].
# Name one with `pcdata ingest --rig`.
rigs: <rigs>
captures_per_card: <captures_per_card>  # with each rig
recaptures: <recaptures>  # also wanted of each card, such as {screen: 2, grey-copy: 1}
frames_per_card: <frames_per_card>  # the most kept of a card from one video; null for the plan's

# By subject. Subjects added later move nobody, and people who share a picture share a split.
split:
  test_fraction: <split.test_fraction>
  seed: <split.seed>

# The resolution of the rectified pictures.
output:
  face_dpi: <output.face_dpi>
  card_dpi: <output.card_dpi>

# Past these, a portrait is held back.
thresholds:
  max_blur_mm: <thresholds.max_blur_mm>
  max_glare: <thresholds.max_glare>  # share of the face
  max_occlusion: <thresholds.max_occlusion>  # share of the face
  min_px_per_mm: <thresholds.min_px_per_mm>
  min_likeness: <thresholds.min_likeness>  # to the printed portrait; below it, review

# Simulated photos of the cards, such as [{rig: office-laser, photos_per_card: 2}].
simulate: <simulate>
"""


@dataclass(frozen=True)
class Collection:
    recipe: Recipe
    paper_cards: int
    how_to_get: str


def _collection(
    source: Provenance, pattern: str, prefer: str, cards: int, captures: int | None, how: str
) -> Collection:
    recipe = Recipe(subject_pattern=pattern, mixed_subfolders=True, prefer=prefer, source=source)
    if captures:
        recipe = recipe.model_copy(update={"captures_per_card": round(captures / cards)})
    return Collection(recipe, cards, how)


def _pics(name: str) -> Provenance:
    return Provenance(
        name=f"{name}, Psychological Image Collection at Stirling (PICS)",
        url="https://pics.stir.ac.uk",
        citation="Psychological Image Collection at Stirling, pics.stir.ac.uk",
    )


def _aberdeen(captures: int | None) -> Collection:
    how = "Download the Aberdeen set from the 2D face sets at https://pics.stir.ac.uk"
    pattern = r"(?P<subject>[a-z]+(?:[_-][a-z]+)*)_?\d*"
    return _collection(_pics("Aberdeen"), pattern, r"\D1$", 89, captures, how)


_AR = Provenance(
    name="AR Face Database",
    licence="By application to its authors; no redistribution",
    citation="A. M. Martinez and R. Benavente, The AR Face Database, CVC Technical Report 24, 1998",
    redistribution=False,
)

COLLECTIONS = {
    "aberdeen": _aberdeen(None),
    "aberdeen-v2": _aberdeen(15_000),
    "utrecht": _collection(
        _pics("Utrecht ECVP"),
        r"(?P<subject>[mf]\d+)s?",
        r"\d$",
        67,
        16_000,
        "Download the Utrecht ECVP set from the 2D face sets at https://pics.stir.ac.uk",
    ),
    "ar": _collection(
        _AR,
        r"(?P<subject>[mwf]-\d+)-\d+",
        r"-0?1$",
        135,
        29_000,
        "Apply to Aleix Martinez, its author, for the AR Face Database",
    ),
}


class NewDataset(Frozen):
    folder: Path
    collection: str | None
    """The built-in recipe that was used."""
    paper_cards: int | None
    """How many cards the paper made of that collection."""
    subjects: dict[str, list[str]]
    """How the pictures were grouped."""
    unmatched: list[str]
    """Pictures that the pattern does not fit; each is its own subject."""
    passed_over: list[str]
    """Files in the folder of faces that are no pictures."""
    pictures: int
    """The rows in the table of pictures."""
    problems: dict[str, str]
    """Those of its rows that will print nothing, and why."""
    permissions: Permissions


def init(
    name: str | Path,
    originals: str | Path,
    *,
    recipe: str | None = None,
    subjects: str | Path | None = None,
    pictures: str | Path | None = None,
    subject_pattern: str | None = None,
    layout: str | Path | None = None,
    paper: str | None = None,
) -> NewDataset:
    """Make a dataset's folder. A name such as `aberdeen-v2` brings that built-in recipe.

    Args:
        name: The folder to make.
        originals: The folder of faces. A subfolder is a subject; a loose file is its own subject.
        recipe: A built-in recipe to start from: aberdeen, aberdeen-v2, utrecht or ar.
        subjects: A table of the subjects' consent, attributes and card text.
        pictures: A table of further pictures to print, such as morphs, with the columns `file`,
            `subject`, `kind` and `pictured`.
        subject_pattern: A regular expression with a group `subject`, which groups loose files.
        layout: `passport` for photos of 35 × 45 mm, or a layout file of your own.
        paper: A4, Letter, 10x15, or a size in millimetres such as 130x180.

    Example:
        >>> made = pcdata.init("lab", "faces", subjects="people.xlsx")
        >>> len(made.subjects)
        68
    """
    if recipe and recipe not in COLLECTIONS:
        raise PcdataError(f"There is no built-in recipe '{recipe}'. Use {', '.join(COLLECTIONS)}.")
    built_in = recipe or Path(name).name
    collection = COLLECTIONS.get(built_in)
    folder = Path(originals).resolve()
    if Path(name).resolve().is_relative_to(folder):
        raise PcdataError(f"{name} lies inside the folder of faces. Put the dataset elsewhere.")
    if str(layout).casefold() == "passport":
        layout, files = "passport", {"subjects": subjects, "pictures": pictures}
    else:
        files = {"subjects": subjects, "pictures": pictures, "layout": layout}
    for key, file in files.items():
        if file and Path(file).is_dir():
            wanted = "layout file" if key == "layout" else "table"
            raise PcdataError(f"{file} is a folder. Give the {wanted} itself as --{key}.")
        if file and not Path(file).is_file():
            raise PcdataError(f"There is no file {file}. Check the path given as --{key}.")
        if file and not Store.exists(name) and (Path(name) / "recipe.yaml").exists():
            raise PcdataError(f"{name} has a recipe already. Name {file} there, as '{key}'.")
    given = {"originals": str(folder), "subject_pattern": subject_pattern, "paper": paper}
    given |= {key: str(Path(file).resolve()) for key, file in files.items() if file}
    values = (collection.recipe if collection else Recipe()).model_dump()
    values["cards"]["layout"] = given.pop("layout", layout)
    settings = validate_settings(values | {k: v for k, v in given.items() if v}, Recipe, "init")

    def rows(names: Iterable[str] = ()) -> list[PictureRow]:
        if not settings.pictures:
            return []
        people = {who: [who] for who in names}
        try:
            return read_picture_table(Path(settings.pictures), settings.picture_table, people)
        except SeveralTables:  # the answer goes into the recipe, so `cards` asks
            return []

    grouping = group_pictures(folder, settings, but=no_originals(rows()))
    listed = rows(grouping.files)
    table = SubjectTable(Path(subjects).resolve() if subjects else None, settings.subject_table)
    table.lookup({who: [who] for who in grouping.files})  # a wrong file leaves no dataset behind
    store = Store.create(name, recipe_text(settings))
    return NewDataset(
        folder=store.root,
        collection=built_in if collection else None,
        paper_cards=collection.paper_cards if collection else None,
        subjects=grouping.files,
        unmatched=grouping.unmatched,
        passed_over=grouping.passed_over,
        pictures=len(listed),
        problems={row.label: why for row in listed if (why := row.fault() or row.missing_file())},
        permissions=permissions(store, grouping.files),
    )


def recipe_text(recipe: Recipe) -> str:
    """Write a recipe as YAML, with a comment on each setting."""
    values = recipe.model_dump(mode="json")

    def fill(match: re.Match[str]) -> str:
        value = values
        for key in match[1].split("."):
            value = value[key]
        if isinstance(value, str) and value.isprintable():
            return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=1e9)[
                1:-2
            ]
        return json.dumps(value)

    return re.sub(r"(?<=: )<([a-z_.]+)>", fill, _TEMPLATE)


def write_table_answer(path: Path, table: str, part: str, name: str, answer: Any) -> None:
    """Set one of a table's `sheets` or `columns` in a recipe, keeping its comments."""
    from ruamel.yaml import YAML, YAMLError

    editor, text = YAML(), io.BytesIO()
    editor.preserve_quotes, editor.width = True, 1 << 20
    editor.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    try:
        recipe = editor.load(path.read_bytes())
    except YAMLError as error:
        raise PcdataError(f"{path} has a key twice, such as '{table}'. Keep one.") from error
    # By way of JSON, so that a heading or an answer such as No is quoted, and stays text.
    entry = editor.load(json.dumps({name: answer}, ensure_ascii=False))
    recipe.setdefault(table, {}).setdefault(part, {}).update(entry)
    editor.dump(recipe, text)
    write_atomic(path, text.getvalue())
