"""The commented `recipe.yaml` that a new dataset starts with, and answers written into it."""

import io
import json
import re
from pathlib import Path
from typing import Any

import yaml

from pcdata.model.errors import PcdataError
from pcdata.model.recipe import Recipe
from pcdata.store.files import write_atomic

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

# Where the faces come from. Releases repeat this.
source:
  name: <source.name>
  url: <source.url>
  licence: <source.licence>
  citation: <source.citation>
  redistribution: <source.redistribution>  # true or false: may the faces be passed on?

paper: <paper>  # A4 or Letter
cards:
  copies: <cards.copies>  # cards for each chosen picture
  printer: <cards.printer>  # recorded with each print run
  stock: <cards.stock>  # the kind of paper
  show_name: <cards.show_name>
  layout: <cards.layout>  # a layout file of your own design
  code_picture: <cards.code_picture>  # the picture that the Graphic Code shows
  code_key: <cards.code_key>  # chooses the Graphic Code's dictionary
  template: <cards.template>  # or a compressed one, such as 100g160t

# Forged cards to add, such as {swap: 5, warp: 5, morph: 5, foreign-signature: 2}.
attacks: <attacks>

# The shot plan: the set-ups to capture every card with, such as [pixel-daylight, flatbed].
# Name one with `pcdata ingest --rig`.
rigs: <rigs>
captures_per_card: <captures_per_card>  # with each rig
frames_per_card: <frames_per_card>  # the most frames of a card kept from one video

# By subject. Subjects added later move nobody.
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


def recipe_text(recipe: Recipe) -> str:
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


def write_table_answer(path: Path, part: str, name: str, answer: Any) -> None:
    """Set one of the subject table's `sheets` or `columns` in a recipe, keeping its comments."""
    from ruamel.yaml import YAML, YAMLError

    editor, text = YAML(), io.BytesIO()
    editor.preserve_quotes, editor.width = True, 1 << 20
    editor.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    try:
        recipe = editor.load(path.read_bytes())
    except YAMLError as error:
        raise PcdataError(f"{path} has a key twice, such as 'subject_table'. Keep one.") from error
    # By way of JSON, so that a heading or an answer such as No is quoted, and stays text.
    entry = editor.load(json.dumps({name: answer}, ensure_ascii=False))
    recipe.setdefault("subject_table", {}).setdefault(part, {}).update(entry)
    editor.dump(recipe, text)
    write_atomic(path, text.getvalue())
