"""How DocFace is trained. The defaults are the paper's (section 5.1). No torch is needed."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from pcdata.model.base import Frozen

DLIB, FACE_RESNET = "dlib", "face-resnet"

Loss: TypeAlias = Literal["mps", "am-softmax", "l2-softmax"]
Side: TypeAlias = Literal["id", "selfie"]
Accelerator: TypeAlias = Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")]
Rate: TypeAlias = Annotated[float, Field(gt=0, le=10)]

# dlib's ResNet has no normalisation left in it, and the paper's rate wrecks it within a few steps.
_PAPERS_RATE, _RATE_FOR_ALL_OF_DLIB = 0.01, 0.001


class Tuning(Frozen):
    """Training the sibling networks on pairs of an ID photo and a selfie."""

    backbone: str = Field(DLIB, min_length=1)
    """`dlib`, `face-resnet` (untrained), a model's folder, or a model's name on Hugging Face."""
    layers: Literal["heads", "all"] | None = None
    """What is tuned. By default, heads on dlib's frozen network, and all of any other."""
    loss: Loss = "mps"
    margin: float | None = Field(None, ge=0, le=100)
    """By default 0.5 for MPS and 5 for AM-Softmax."""
    shared: bool = False
    """One network for ID photos and selfies, in place of two."""
    steps: int = Field(800, ge=1)
    batch_size: int = Field(256, ge=4, multiple_of=2)
    """Pictures in a step, so half as many pairs. Smaller if the subjects are fewer."""
    learning_rate: Rate | None = None
    """By default 0.01, and 0.001 for all of dlib's layers. A tenth of it after 5/8 of the steps."""
    accelerator: Accelerator = "auto"
    """`auto` takes a CUDA GPU if there is one."""

    @model_validator(mode="after")
    def _check_margin(self) -> Self:
        if self.loss == "l2-softmax" and self.margin is not None:
            raise ValueError("the loss l2-softmax has no margin; leave it out")
        return self

    @property
    def tunes_all_layers(self) -> bool:
        return self.layers == "all" if self.layers else self.backbone != DLIB

    @property
    def first_rate(self) -> float:
        is_delicate = self.backbone == DLIB and self.tunes_all_layers
        return self.learning_rate or (_RATE_FOR_ALL_OF_DLIB if is_delicate else _PAPERS_RATE)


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


class Pretraining(Frozen):
    """Training the Face-ResNet from scratch to tell many people apart, with AM-Softmax."""

    steps: int = Field(280_000, ge=1)
    batch_size: int = Field(256, ge=2)
    learning_rate: Rate = 0.1
    """A tenth of it after 4/7 of the steps, and a hundredth after 6/7."""
    margin: float = Field(5.0, ge=0, le=100)
    accelerator: Accelerator = "auto"
