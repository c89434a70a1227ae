"""What an evaluation of DocFace is asked, and what it adds to a result. Rates are fractions."""

from typing import Literal

from pcdata.docface.settings import Tuning
from pcdata.model.base import Frozen

FAR_TARGETS = ("0.001", "0.0001")


class DocFaceOptions(Tuning):
    fuse: bool = True
    """Average a subject's selfies into one reference. If not, each is a reference."""
    compare: tuple[Literal["loss", "sharing", "size", "all"], ...] = ()
    """Which of the paper's comparisons to add."""

    def tuning(self) -> Tuning:
        return Tuning(**self.model_dump(exclude={"fuse", "compare"}))

    def changes(self) -> list[str]:
        """Such as `steps 100`, for each option that is not the default and changes the model."""
        changed = self.model_dump(exclude_defaults=True, exclude={"accelerator", "compare"})
        words = (f"{name.replace('_', ' ')} {str(value)[-40:]}" for name, value in changed.items())
        return [word.replace("fuse False", "no fuse").removesuffix(" True") for word in words]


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
