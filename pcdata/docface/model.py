"""A trained pair of networks: saving it, loading it, and scoring new pictures with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pcdata.biometrics.embedding import fused
from pcdata.biometrics.landmarks import aligned_face, find_faces, portrait_landmarks
from pcdata.docface.backbones import Backbone, load_backbone
from pcdata.docface.runtime import choose_device, read_tensors, write_tensors
from pcdata.docface.settings import Side, Tuning
from pcdata.docface.siblings import Inputs, Siblings, frozen_features
from pcdata.model.arrays import Array, Image
from pcdata.model.errors import PcdataError

_HOLDS = "docface"


@dataclass(frozen=True)
class DocFace:
    backbone: Backbone
    siblings: Siblings
    tuning: Tuning
    threshold: float
    """The cosine that made the fewest errors on the validation subjects."""
    seed: int = 0

    def score(self, id_photo: Image, selfies: Sequence[Image]) -> float:
        """The cosine between an upright ID portrait and the fused selfies of one person."""
        person = fused(self.embed("selfie", selfies), np.zeros(len(selfies), int), 1)
        return float(self.embed("id", [id_photo])[0] @ person[0])

    def embed(self, side: Side, pictures: Sequence[Image]) -> Array:
        """A unit vector for each RGB picture, which must show one face."""
        if not len(pictures):
            raise PcdataError(f"No {side} picture was given. Give at least one.")
        rows = np.stack([self._chip(side, picture) for picture in pictures])
        if not self.tuning.tunes_all_layers:
            rows = frozen_features(self.backbone, rows)
        every = np.arange(len(rows))
        return self.siblings.embed(side, Inputs(rows, every, every))

    def save(self, path: Path) -> None:
        """Heads are saved without their frozen backbone, and know it by its hash."""
        facts = {
            "holds": _HOLDS,
            "tuning": self.tuning.model_dump(exclude={"accelerator"}),
            "shared": len(self.siblings.branches) == 1,
            "backbone": self.backbone.fingerprint(),
            "threshold": self.threshold,
            "seed": self.seed,
        }
        write_tensors(path, self.siblings.state_dict(), facts)

    @classmethod
    def load(
        cls, path: str | Path, *, backbone: str | None = None, accelerator: str = "auto"
    ) -> Self:
        """`backbone` says where the base model is now, if its folder has moved."""
        tensors, facts = read_tensors(Path(path))
        if facts.get("holds") != _HOLDS:
            raise PcdataError(f"{path} holds no DocFace. Name an evaluation's model-N.safetensors.")
        tuning = Tuning(**facts["tuning"], accelerator=accelerator)
        base = load_backbone(backbone or tuning.backbone, facts["seed"])
        if base.fingerprint() != facts["backbone"]:
            fix = "Name the same one with `backbone=`, or train again"
            raise PcdataError(f"{path} was trained from other weights of its backbone. {fix}.")
        base.to(choose_device(accelerator))
        siblings = Siblings(base, all_layers=tuning.tunes_all_layers, shared=facts["shared"])
        siblings.load_state_dict(tensors)
        return cls(base, siblings, tuning, facts["threshold"], facts["seed"])

    def _chip(self, side: Side, picture: Image) -> Image:
        found = [portrait_landmarks(picture)] if side == "id" else find_faces(picture)
        faces = [landmarks for landmarks in found if landmarks is not None]
        if len(faces) != 1:
            raise PcdataError(f"A {side} picture shows {len(faces)} faces. Give one that shows 1.")
        return aligned_face(picture, faces[0], self.backbone.framing)
