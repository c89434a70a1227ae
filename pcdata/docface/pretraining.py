"""Training the Face-ResNet from scratch with AM-Softmax (section 4.2)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pcdata.docface.backbones import Backbone, load_backbone
from pcdata.docface.descent import Schedule, descend
from pcdata.docface.losses import AmSoftmax
from pcdata.docface.runtime import choose_device, seeded, tensor_on
from pcdata.docface.settings import FACE_RESNET, Pretraining
from pcdata.docface.siblings import Inputs
from pcdata.model.progress import Progress, silent

_DROPS = (160 / 280, 240 / 280)


class Pretrained(NamedTuple):
    backbone: Backbone
    loss: float
    scale: float


def pretrain_face_resnet(
    faces: Inputs,
    settings: Pretraining,
    *,
    seed: int = 0,
    checkpoint: Path | None = None,
    progress: Progress = silent,
) -> Pretrained:
    """`faces` are chips in the paper's framing, with their subjects numbered from 0."""
    backbone, device = load_backbone(FACE_RESNET, seed), choose_device(settings.accelerator)
    with seeded(seed):
        classes = torch.randn(int(faces.subjects.max()) + 1, backbone.size)
    classifier = AmSoftmax(classes, settings.margin)

    def loss_of_batch(rng: np.random.Generator) -> Tensor:
        count = min(settings.batch_size, len(faces))
        some = faces.take(rng.choice(len(faces), count, replace=False))
        chips = tensor_on(device, some.batch(rng.random(count) < 0.5))
        return classifier(backbone(chips), tensor_on(device, some.subjects).long())

    trained = nn.ModuleDict({"backbone": backbone, "classifier": classifier}).train().to(device)
    schedule = Schedule(settings.steps, settings.learning_rate, _DROPS)
    loss = descend(trained, loss_of_batch, schedule, seed, checkpoint, progress)
    return Pretrained(backbone.eval(), loss, classifier.scale.item())
