"""A flatbed scan, after Ferrara, Franco and Maltoni (arXiv 1901.08811)."""

from typing import Annotated

import numpy as np

from pcdata.simulation.planes import Planes, blur, luma, white_noise
from pcdata.simulation.stage import Scene, Stage, Within


class Scanner(Stage):
    """Blur, noise at edges, a power law with lifted blacks, noise in the dark, and blur again."""

    blur_mm: Annotated[float, Within(0, 1)] = 0.05
    """Standard deviation of each of the two blurs."""
    edge_noise: Annotated[float, Within(0, 2)] = 0.3
    """Noise as a share of the local contrast."""
    gamma: Annotated[float, Within(0.3, 3)] = 0.9
    black: Annotated[float, Within(0, 0.4)] = 0.05
    """The level that black is lifted to."""
    dark_noise: Annotated[float, Within(0, 0.2)] = 0.02
    """Standard deviation of the noise in black."""

    def apply(self, planes: Planes, scene: Scene) -> Planes:
        sigma_px = self.blur_mm * scene.px_per_mm
        soft = blur(planes, sigma_px)
        edges = np.abs(luma(planes) - luma(soft))
        soft += self.edge_noise * edges * white_noise(scene.rng, scene.shape)
        np.clip(soft, 1e-4, 1, out=soft)
        soft **= self.gamma
        darkness = 1 - luma(soft)
        soft *= 1 - self.black
        soft += self.black
        soft += (self.dark_noise * darkness) * white_noise(scene.rng, soft.shape)
        return blur(soft, sigma_px)
