"""`recipe.yaml`: what a dataset is made of, and how."""

import datetime
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from pcdata.model.base import Frozen
from pcdata.model.terms import PAPERS_MM, Forgery, Paper


def _regular_expression(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error})") from error
    return text


def _names_subject(text: str) -> str:
    if "subject" not in re.compile(text).groupindex:
        raise ValueError("it needs a group (?P<subject>...) around the subject's name")
    return text


def _paper(value: Any) -> Paper:
    """Spell `a4`, `10 × 15 cm`, `130 x 180 mm` and `[130, 180]` as the records do."""
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    text = "".join(text.casefold().replace("×", "x").split())
    if named := [paper for paper in PAPERS_MM if paper.casefold() == text.removesuffix("cm")]:
        return named[0]
    size = re.fullmatch(r"(\d+(?:\.\d+)?)x(\d+(?:\.\d+)?)(?:mm)?", text)
    if not size or not all(50 <= float(side) <= 1200 for side in size.groups()):
        raise ValueError(
            f"it must be {', '.join(PAPERS_MM)}, or a width and height of 50 to 1,200 "
            "millimetres, such as 130x180"
        )
    return "x".join(f"{float(side):g}" for side in size.groups())


def _column(value: Any) -> Any:
    """A role may stand alone. YAML reads a bare yes or no as a truth value, even as a key."""
    if not isinstance(value, dict):
        return {"role": value} if isinstance(value, str | None) else value
    return {"yes" if key is True else key: each for key, each in value.items()}


def _answers(value: Any) -> Any:
    spelt = {True: ["yes", "true"], False: ["no", "false"]}
    given = value if isinstance(value, list | tuple) else [value]
    words = [w for each in given for w in (spelt[each] if isinstance(each, bool) else [each])]
    return None if value is None else words


Pattern = Annotated[str, AfterValidator(_regular_expression)]
ColumnRole = Literal["subject", "consent", "publish", "card text", "attribute", "ignored"]


class Settings(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Provenance(Settings):
    """Where the faces come from. Releases repeat it."""

    name: str | None = None
    url: str | None = None
    licence: str | None = None
    citation: str | None = None
    redistribution: bool | None = None
    """Whether the faces may be passed on; null if not stated."""


class ReleaseSettings(Settings):
    """Who publishes the dataset's releases, and where."""

    creator: str | None = None
    """The lab or organisation."""
    url: str | None = None
    """The release's web page; null for that of the faces' source."""
    date_published: datetime.date | None = None
    """Null for the day on which the version was first exported."""
    version: str | None = None
    """Null to count up from 1.0.0, by what has changed."""


class ColumnSettings(Settings):
    role: ColumnRole | None = None
    """Null while nobody has said."""
    yes: Annotated[tuple[str, ...] | None, BeforeValidator(_answers)] = None
    """The answers that allow printing or publishing; any other refuses. Null for yes and no."""


class TableSettings(Settings):
    """What pcdata cannot know about a table."""

    sheets: dict[str, Literal["read", "ignored"] | tuple[int, ...] | None] = Field(
        default_factory=dict
    )
    """By name. A list of numbers reads the tables whose headings stand in those rows."""
    columns: dict[
        str,
        Annotated[
            ColumnSettings,
            BeforeValidator(_column, json_schema_input_type=ColumnSettings | ColumnRole | None),
        ],
    ] = Field(default_factory=dict)
    """By heading."""


class CardSettings(Settings):
    """Applies to cards not yet issued. An issued card never changes."""

    copies: int = Field(1, ge=1, le=100)
    """Cards for each chosen picture, each with an id of its own."""
    imported: bool = False
    """Make cards of imported originals, in a dataset with no folder of faces."""
    printer: str | None = None
    stock: str | None = None
    """The kind of paper."""
    show_name: bool = False
    """Print the subject's name, and put it in the Graphic Code."""
    layout: str | None = None
    """`passport`, or a layout file of your own; null for pcdata's card."""
    crop: bool = True
    """Frame each face as a passport photo does. False prints the picture as it is."""
    code_picture: str | None = None
    """The picture that the Graphic Code shows."""
    code_key: str = "pcdata"
    """Chooses the Graphic Code's dictionary."""
    template: str = "full"
    """The kind of template that the Graphic Code carries."""


class SplitSettings(Settings):
    test_fraction: float = Field(0.2, gt=0, lt=1)
    seed: int = Field(0, ge=0)


class OutputSettings(Settings):
    face_dpi: int = Field(400, ge=150, le=1200)
    card_dpi: int = Field(300, ge=100, le=1200)


class Thresholds(Settings):
    """Past these, a portrait is held back."""

    max_blur_mm: float = Field(0.5, gt=0)
    max_glare: float = Field(0.08, ge=0, le=1)
    max_occlusion: float = Field(0.15, ge=0, le=1)
    min_px_per_mm: float = Field(3.0, ge=0)
    min_likeness: float = Field(0.9, ge=0, le=1)


class SimulatedShoot(Settings):
    """Simulated photos of the dataset's own cards."""

    rig: str
    """A preset's name or a rig file."""
    photos_per_card: int = Field(1, ge=1, le=1000)
    seed: int = Field(0, ge=0)


class Recipe(Settings):
    """Paths are absolute, or relative to the dataset's folder."""

    originals: str | None = None
    """The folder of faces."""
    subject_pattern: Annotated[Pattern, AfterValidator(_names_subject)] | None = None
    """Groups loose files by name, without its ending and in any letter case."""
    mixed_subfolders: bool = False
    """Group by the pattern in a subfolder too, where it finds several subjects there."""
    choose: Literal["most-frontal", "all"] = "most-frontal"
    """Which of a subject's pictures get a card."""
    prefer: Pattern | None = None
    """Choose among the pictures whose names match, where a subject has any."""
    subjects: str | None = None
    """A table of attributes, consent and card text: CSV, XLSX, XLS or ODS."""
    subject_table: TableSettings = TableSettings()
    """Which of that table's sheets to read, and what its columns mean."""
    pictures: str | None = None
    """A table of further pictures to print, such as morphs: file, subject, kind and pictured."""
    picture_table: TableSettings = TableSettings()
    """Which of that table's sheets to read, and which of its columns are ignored."""
    source: Provenance = Provenance()
    release: ReleaseSettings = ReleaseSettings()
    paper: Annotated[Paper, BeforeValidator(_paper)] = "A4"
    """A4, Letter, 10x15, or a size in millimetres such as 130x180."""
    cards: CardSettings = CardSettings()
    attacks: dict[Forgery, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    """How many forged cards of each kind to add."""
    rigs: tuple[str, ...] = ()
    """The set-ups that every card is to be captured with; `ingest --rig` names one."""
    captures_per_card: int = Field(10, ge=1)
    """Captures wanted for each card, with each rig."""
    recaptures: dict[
        Literal["screen", "colour-copy", "grey-copy", "reprint"], Annotated[int, Field(ge=0)]
    ] = Field(default_factory=dict)
    """Captures wanted of each card in each of these presentations, with any rig."""
    frames_per_card: int | None = Field(None, ge=1)
    """The most frames of one card kept from one video; null for `captures_per_card`."""
    split: SplitSettings = SplitSettings()
    output: OutputSettings = OutputSettings()
    thresholds: Thresholds = Thresholds()
    simulate: tuple[SimulatedShoot, ...] = ()
