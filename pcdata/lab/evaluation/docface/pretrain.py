"""The `pretrain` verb: the paper's base model, from a folder with many faces of many people."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from pcdata.biometrics.embedding import Embedder
from pcdata.biometrics.matcher import Faces
from pcdata.docface.extra import require_extra
from pcdata.docface.settings import Pretraining
from pcdata.lab.evaluation.embeddings import EmbeddingCache
from pcdata.lab.issuing.grouping import group_pictures
from pcdata.model.arrays import Array
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.ids import digest
from pcdata.model.progress import Progress, silent
from pcdata.model.recipe import Recipe
from pcdata.model.settings_file import validate_settings

_WORK_FOLDER = "pretraining-in-progress"


class PretrainedModel(Frozen):
    model: str
    """The safetensors file. Its folder is what `--backbone` takes."""
    subjects: int
    faces: int
    left_out: tuple[str, ...]
    """Pictures that are unreadable or show no face."""
    steps: int
    loss: float
    """Over the last steps."""
    scale: float
    """AM-Softmax's scale, as learned."""


def pretrain(
    folder: str | Path,
    out: str | Path,
    *,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> PretrainedModel:
    """Train the Face-ResNet, as a base model for DocFace. Run it again to resume.

    Args:
        folder: Holds a folder of pictures for each person.
        out: A new folder for the model, and until the end for its checkpoint.
        seed: Fixes the first weights and the batches.
        jobs: Worker processes for aligning the faces.
        progress: Hears of the work.
        settings: `steps`, `batch_size`, `learning_rate`, `margin` and `accelerator`.

    Example:
        >>> pcdata.pretrain("faces", "base-model", steps=20_000).loss
    """
    chosen = validate_settings(settings, Pretraining, "pretrain")
    require_extra()
    from pcdata.docface.backbones import save_face_resnet
    from pcdata.docface.pretraining import pretrain_face_resnet
    from pcdata.docface.runtime import choose_device
    from pcdata.docface.siblings import Inputs

    choose_device(chosen.accelerator)
    folder, work = Path(folder), _work_folder(Path(out))
    files, owners = _listing(folder)
    paths = np.array([str(folder / file) for file in files], object)
    faces = Faces("probe", paths, paths, np.empty((len(paths), 0)))
    cache = EmbeddingCache(work, jobs, progress, searches=True)
    chips = cache.embed(faces, Embedder("chips", "paper", np.asarray)).embedded()
    found = chips.rows >= 0
    rows = chips.rows[found]
    people, subjects = np.unique(owners[found], return_inverse=True)
    _check_enough(folder, len(people), len(rows))
    asked = chosen.model_dump_json(exclude={"accelerator"})
    key = digest(chips.keys[rows].tobytes().hex(), subjects.tolist(), asked, seed)
    trained = pretrain_face_resnet(
        Inputs(chips.table, rows, subjects),
        chosen,
        seed=seed,
        checkpoint=work / f"{key}.safetensors",
        progress=progress,
    )
    result = PretrainedModel(
        model=str(save_face_resnet(trained.backbone, Path(out))),
        subjects=len(people),
        faces=len(rows),
        left_out=tuple(files[row] for row in np.flatnonzero(~found)),
        steps=chosen.steps,
        loss=trained.loss,
        scale=trained.scale,
    )
    del chips  # Windows cannot delete a file that is mapped
    shutil.rmtree(work)
    return result


def _work_folder(out: Path) -> Path:
    """A finished model may stand for days of work, so it is never written over."""
    if out.is_file() or any(path.name != _WORK_FOLDER for path in out.glob("[!.]*")):
        raise PcdataError(f"{out} holds a model or other files. Choose a new or an empty folder.")
    return out / _WORK_FOLDER


def _listing(folder: Path) -> tuple[list[str], Array]:
    groups = list(group_pictures(folder, Recipe()).files.values())
    _check_enough(folder, len(groups), sum(map(len, groups)))
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return [file for group in groups for file in group], owners


def _check_enough(folder: Path, people: int, faces: int) -> None:
    if people < 2 or faces == people:
        raise PcdataError(
            f"Pre-training needs several faces of each of several people, and {folder} has "
            f"{faces:,} of {people:,}. Put each person's pictures in a folder of their own."
        )
