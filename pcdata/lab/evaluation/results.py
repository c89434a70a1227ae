"""What `evaluate` returns, and writes as `result.json`. Rates are fractions."""

from pydantic import Field

from pcdata.docface.settings import DocFaceOptions
from pcdata.model.base import Frozen

FAR_TARGETS = ("0.001", "0.0001")


class Figures(Frozen):
    auc: float
    eer: float
    fnmr_at_fmr: dict[str, float | None]
    """Null with fewer than 1/FMR impostor pairs."""
    genuine: int
    impostor: int
    subjects: int
    """Those with a genuine pair."""
    intervals: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """95%, from resampling subjects: for `auc`, `eer` and each key of `fnmr_at_fmr`."""
    cautions: dict[str, str] = Field(default_factory=dict)
    """By the same keys: where the pairs or the subjects are too few to trust the rate."""


class Group(Frozen):
    """Some of the pairs. `fnmr` and `fmr` are at the threshold chosen on the train subjects."""

    name: str
    subjects: int
    genuine: int
    impostor: int
    eer: float | None
    fnmr: float | None
    fnmr_interval: tuple[float, float] | None
    fmr: float | None
    failed: int = 0
    too_few: bool


class FoldResult(Group):
    train_subjects: int
    threshold: float


class OtherPictures(Frozen):
    """Captures against other pictures of the same person: neither genuine nor impostor pairs."""

    pairs: int
    subjects: int
    matched: float
    """The share at or above the threshold."""


class ForgeryResult(Frozen):
    kind: str
    cards: int
    captures: int
    passes_verify: float
    """The share of all captures whose signature holds and whose portrait passes `verify`."""
    tested: int
    """Captures that claim a test subject."""
    passes_matcher: float | None
    """The share of those whose portrait passes the matcher under test, whatever the signature."""


class Published(Frozen):
    auc: float
    fnmr_at_fmr_1_percent: float
    eer: float


class TableRow(Frozen):
    """A row of Table 1 in Medvedev et al. (2021)."""

    template: str
    paper: dict[str, Published]
    """By the paper's dataset."""
    ours: dict[str, Figures]
    """By matcher."""


class SelfieRates(Frozen):
    """One model on the test subjects of all the folds, or on a fold's validation subjects."""

    auc: float
    eer: float
    vr_at_far: dict[str, float | None]
    """The verification rate, which is 1 - FNMR; null with fewer than 1/FAR impostor pairs."""


class Validation(Frozen):
    """Whether a fold's tuning was used, as judged on some of its train subjects."""

    fold: str
    subjects: int
    base: SelfieRates
    tuned: SelfieRates | None = None
    """Null where the base model made no error, so that tuning could not help."""
    hint_weight: float = 0
    """How much of dlib's early layers the tuned heads did best with."""
    used: bool = False


class Variant(SelfieRates):
    """A row of one of the paper's comparisons. It is tuned whatever validation would say."""

    comparison: str
    name: str


class DocFaceResult(SelfieRates):
    options: DocFaceOptions
    base: SelfieRates
    """The base model, on the same pairs."""
    validations: tuple[Validation, ...]
    variants: tuple[Variant, ...] = ()


class Evaluation(Figures):
    dataset: str
    matcher: str
    protocol: str
    origin: str
    """Of the tested captures: `real` (with imported), `simulated`, or `all`."""
    seed: int
    failed: int
    """Accepted test captures that gave no template, or whose original gave none."""
    failed_samples: tuple[str, ...] = ()
    not_accepted: int = 0
    """Captures in review or rejected, which are not scored."""
    template: str = "full"
    as_card: bool = False
    folds: tuple[FoldResult, ...]
    groups: dict[str, tuple[Group, ...]] = Field(default_factory=dict)
    """By device, capture condition and subject attribute."""
    other_pictures: OtherPictures | None = None
    forgeries: tuple[ForgeryResult, ...] = ()
    table_1: tuple[TableRow, ...] = ()
    docface: DocFaceResult | None = None
    notes: tuple[str, ...] = ()
    report: str | None = None
    """The HTML report. The score files are beside it."""
