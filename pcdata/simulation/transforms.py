"""Printing and capture as albumentations transforms, for a training loop."""

import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # or importing it asks a server for news

import cv2
import numpy as np
from albumentations import DualTransform

from pcdata.imaging.geometry import grey, project, translation
from pcdata.model.arrays import Array, Homography, Image
from pcdata.model.errors import PcdataError
from pcdata.model.package_data import DEFAULT_RIG
from pcdata.simulation.picture import picture_motion, simulate_picture
from pcdata.simulation.rig import Rig, load_rig


class PrintCapture(DualTransform):
    """Print and capture a uint8 image. Masks, keypoints and boxes follow it.

    `stages` keeps only the rig's stages of these names. Call the pipeline with `sample_seed=` to
    get the same pixels in any worker; without it, every call draws anew.
    """

    def __init__(
        self, rig: str | Path | Rig = DEFAULT_RIG, stages: Sequence[str] | None = None, p: float = 1
    ) -> None:
        super().__init__(p=p)
        self._available_keys.add("sample_seed")  # or a strict Compose refuses it
        self.rig, self.stages = rig, stages
        self._rig = load_rig(rig) if stages is None else load_rig(rig).only(stages)

    def get_params_dependent_on_data(
        self, params: dict[str, Any], data: dict[str, Any]
    ) -> dict[str, Any]:
        seed = data.get("sample_seed")
        if seed is None:
            # Workers start with copies of one generator, and would repeat each other.
            image = data["image"] if "image" in data else data["images"][0]
            own = zlib.crc32(image[::8, ::8].tobytes())
            seed = int(self.random_generator.integers(2**63)), own, _worker_seed()
        return {"seed": seed, "motion": picture_motion(params["shape"], self._rig, seed)}

    def apply(self, img: Image, seed: int, **params: Any) -> Image:
        if img.dtype != np.uint8 or img.shape[2:] not in ((), (1,), (3,)):
            raise PcdataError("PrintCapture takes uint8 RGB or grey. Put it before Normalize.")
        if img.shape[2:] == (3,):
            return simulate_picture(img, self._rig, seed).pixels
        pixels = simulate_picture(img.reshape(img.shape[:2]), self._rig, seed).pixels
        return grey(pixels).reshape(img.shape)

    def apply_to_mask(self, mask: Array, motion: Homography, **params: Any) -> Array:
        rows, columns = np.indices(mask.shape[:2], np.float32)
        sources = cv2.transform(cv2.merge([columns, rows]), np.linalg.inv(motion)[:2])
        x, y = np.rint(sources).astype(int).transpose(2, 0, 1)
        return mask[y.clip(0, mask.shape[0] - 1), x.clip(0, mask.shape[1] - 1)]

    def apply_to_keypoints(self, keypoints: Array, motion: Homography, **params: Any) -> Array:
        """Rows of x, y, z, angle, scale and labels."""
        if not len(keypoints):
            return keypoints
        moved = keypoints.copy()
        moved[:, :2] = project(motion, keypoints[:, :2])
        moved[:, 3] -= np.arctan2(motion[1, 0], motion[0, 0])
        return moved

    def apply_to_bboxes(self, bboxes: Array, motion: Homography, **params: Any) -> Array:
        """Rows of left, top, right and bottom as shares of the image, and labels."""
        if not len(bboxes):
            return bboxes
        size = np.array(params["shape"][1::-1])
        between_edges = translation(0.5, 0.5) @ motion @ translation(-0.5, -0.5)
        corners = bboxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
        corners = project(between_edges, corners * size) / size
        return np.hstack([corners.min(axis=1), corners.max(axis=1), bboxes[:, 4:]], dtype="f4")


def _worker_seed() -> int:
    """PyTorch gives each DataLoader worker a seed of its own in each epoch."""
    loading = sys.modules.get("torch.utils.data")
    worker = loading.get_worker_info() if loading else None
    return worker.seed if worker else 0
