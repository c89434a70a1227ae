"""What `evaluate` returns, and writes as `result.json`. Rates are fractions."""

from typing import TypeAlias

from pydantic import Field, computed_field

from pcdata.docface.settings import DocFaceOptions
from pcdata.model.base import Frozen

Interval: TypeAlias = tuple[float, float]


class Estimate(Frozen):
    value: float
    interval: Interval | None = None
    """95%, from resampling."""


class Figures(Frozen):
    auc: float
    eer: float
    fnmr_at_fmr: dict[str, float | None]
    """Null with fewer than 1/FMR impostor pairs."""
    d_prime: float | None
    """The gap between the genuine and the impostor scores, in standard deviations."""
    genuine: int
    impostor: int
    subjects: int
    """Those with a genuine pair."""
    intervals: dict[str, Interval] = Field(default_factory=dict)
    """95%, from resampling subjects: for `auc`, `eer`, `d_prime` and each key of `fnmr_at_fmr`.
    Where no error was made, from 0 to the most that so many subjects could hide."""
    cautions: dict[str, str] = Field(default_factory=dict)
    """By the same keys: where the pairs or the subjects are too few to trust the rate."""


class Group(Frozen):
    """Some of the pairs. `fnmr` and `fmr` are at their fold's threshold."""

    name: str
    subjects: int
    genuine: int
    impostor: int
    eer: float | None
    fnmr: float | None
    fnmr_interval: Interval | None
    fmr: float | None
    d_prime: Estimate | None
    shift: Estimate | None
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
    passes_verify: float | None
    """The share of the captures whose signature holds and whose portrait passes `verify`.
    Null where the cards have no signed code."""
    tested: int
    """Captures that claim and show only test subjects."""
    passes_matcher: float | None
    """The share of those whose portrait passes the matcher under test, whatever the signature."""


class MorphResult(Frozen):
    """The MMPMR of some morphs, by FMR: the share that match every one of their contributors."""

    by: str
    """`kind`, or the condition or attribute that these morphs share."""
    name: str
    morphs: int
    captures: int
    digital: dict[str, Estimate | None]
    printed: dict[str, Estimate | None]
    """Null with fewer than 1/FMR impostor pairs."""


class DiscardCurve(Frozen):
    """The FNMR that is left as the captures of the worst quality are discarded."""

    discarded: tuple[float, ...]
    fnmr: tuple[float, ...]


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
    fnmr_at_fmr: dict[str, float | None]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def vr_at_far(self) -> dict[str, float | None]:
        """The verification rate of DocFace's paper, which is 1 - FNMR."""
        rates = {far: self.fnmr_at_fmr[far] for far in ("0.001", "0.0001")}
        return {far: None if fnmr is None else 1 - fnmr for far, fnmr in rates.items()}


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


class MatcherResult(Figures):
    """One matcher's figures on the captures."""

    matcher: str
    digital: Figures | None = None
    """Against selfies: the figures with each printed picture in place of its captures."""
    shift: Estimate | None = None
    """The mean of each genuine score less the score of the picture that was printed."""
    failed: int
    """Accepted test captures that could not be scored."""
    failed_samples: tuple[str, ...] = ()
    embedded: int = 0
    """Pictures whose embeddings were not in the cache."""
    folds: tuple[FoldResult, ...]
    groups: dict[str, tuple[Group, ...]] = Field(default_factory=dict)
    """By device, capture condition, and attribute of the subject or the picture."""
    discard: dict[str, DiscardCurve] = Field(default_factory=dict)
    """By quality measure."""
    other_pictures: OtherPictures | None = None
    forgeries: tuple[ForgeryResult, ...] = ()
    mmpmr: tuple[MorphResult, ...] = ()
    docface: DocFaceResult | None = None
    warnings: tuple[str, ...] = ()
    """Signs that the model is not set up rightly."""
    notes: tuple[str, ...] = ()


class Run(Frozen):
    """What was evaluated, and where the results are."""

    dataset: str
    protocol: str
    origin: str
    """Of the tested captures: `real` (with imported), `simulated`, or `all`."""
    seed: int
    not_accepted: int = 0
    """Captures in review or rejected, which are not scored."""
    finding: str = ""
    """The result in a sentence or two."""
    report: str | None = None
    """The HTML report."""
    files: tuple[str, ...] = ()
    """All that was written, within the report's folder."""


class Evaluation(Run, MatcherResult):
    """The top level repeats the first matcher, with the warnings and notes of all."""

    against: str = "originals"
    template: str = "full"
    as_card: bool = False
    matchers: tuple[MatcherResult, ...]
    table_1: tuple[TableRow, ...] = ()


class DetectorRates(Frozen):
    """A detector on some attacks (ISO/IEC 30107-3). A rate is null if it has no captures."""

    name: str
    attacks: int
    bona_fide: int
    apcer: float | None
    """The share of the attacks that pass as bona fide, at the detector's own threshold."""
    bpcer: float | None
    """The share of the bona fide captures that are called attacks, at the same threshold."""
    d_eer: float | None
    bpcer_at_apcer: dict[str, float | None]
    """Null with fewer than 1/APCER attacks."""
    intervals: dict[str, Interval] = Field(default_factory=dict)
    """95%, for `apcer`, `bpcer`, `d_eer` and each key of `bpcer_at_apcer`."""


class Detection(Run, DetectorRates):
    """APCER, and so BPCER at an APCER, is that of the worst kind of attack. D-EER pools them."""

    detector: str
    subjects: int
    failed: int
    """Test captures for which the detector gave no score."""
    kinds: tuple[DetectorRates, ...]
    pooled: DetectorRates
    folds: tuple[DetectorRates, ...]
    groups: dict[str, tuple[DetectorRates, ...]] = Field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
