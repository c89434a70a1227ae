"""`init`: a new dataset's folder and recipe."""

from pathlib import Path

from pcdata.lab.issuing.collections import COLLECTIONS
from pcdata.lab.issuing.grouping import group_pictures
from pcdata.lab.issuing.recipe_file import recipe_text
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.recipe import Recipe
from pcdata.model.settings_file import validate_settings
from pcdata.store.store import Store
from pcdata.store.subject_table import Permissions, SubjectTable, permissions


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
    permissions: Permissions


def init(
    name: str | Path,
    originals: str | Path,
    *,
    recipe: str | None = None,
    subjects: str | Path | None = None,
    subject_pattern: str | None = None,
    paper: str | None = None,
) -> NewDataset:
    """Make a dataset's folder. A name such as `aberdeen-v2` brings that built-in recipe."""
    if recipe and recipe not in COLLECTIONS:
        raise PcdataError(f"There is no built-in recipe '{recipe}'. Use {', '.join(COLLECTIONS)}.")
    built_in = recipe or Path(name).name
    collection = COLLECTIONS.get(built_in)
    folder = Path(originals).resolve()
    if Path(name).resolve().is_relative_to(folder):
        raise PcdataError(f"{name} lies inside the folder of faces. Put the dataset elsewhere.")
    if subjects and not Path(subjects).is_file():
        raise PcdataError(f"There is no file {subjects}. Name the table of subjects.")
    if subjects and not Store.exists(name) and (Path(name) / "recipe.yaml").exists():
        raise PcdataError(f"{name} has a recipe already. Name the table there, as 'subjects'.")
    given = {
        "originals": str(folder),
        "subjects": subjects and str(Path(subjects).resolve()),
        "subject_pattern": subject_pattern,
        "paper": paper,
    }
    values = (collection.recipe if collection else Recipe()).model_dump()
    settings = validate_settings(values | {k: v for k, v in given.items() if v}, Recipe, "init")
    grouping = group_pictures(folder, settings)
    table = SubjectTable(Path(subjects).resolve() if subjects else None, settings.subject_table)
    table.lookup({who: [who] for who in grouping.files})  # a wrong file leaves no dataset behind
    store = Store.create(name, recipe_text(settings))
    return NewDataset(
        folder=store.root,
        collection=built_in if collection else None,
        paper_cards=collection.paper_cards if collection else None,
        subjects=grouping.files,
        unmatched=grouping.unmatched,
        permissions=permissions(store, grouping.files),
    )
