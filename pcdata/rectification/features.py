"""Finding copies of a flat reference in a photo: matching features, then checking pixels."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pcdata.imaging.geometry import outline_of, overlap, project
from pcdata.model.arrays import Homography, Image
from pcdata.rectification.reference_matching import count_places, propose
from pcdata.rectification.reference_refinement import Alignment, align
from pcdata.rectification.reference_views import Features, describe, describe_views, shrunk

REFERENCE_PX = 640
_LOOKS = ((900, 5000), (1900, 14_000))  # the photo's size and features: quickly, then closely
_SMALL_COPY = 0.32  # of the photo's length; beside a copy this small, others are easily missed
_TILTS = (2**0.5, 2.0, 2**1.5, 4.0)
MIN_AGREEMENT, CONVINCING_AGREEMENT = 0.25, 0.5
_MAX_FAILURES = 6


class FeatureFinder:
    """Made once from a grey reference. `mask` is non-zero where all its copies are alike."""

    def __init__(self, reference: Image, mask: Image | None = None) -> None:
        self._small, self._to_small = shrunk(reference, REFERENCE_PX)
        self._outline = outline_of(self._small)
        self._mask = np.ones_like(self._small)
        if mask is not None:
            kept = shrunk(np.where(mask, 255, 0).astype(np.uint8), REFERENCE_PX)[0]
            self._mask = (kept == 255).astype(np.uint8)
        self._frontal = describe_views(self._small, self._mask, (1.0,))

    @property
    def feature_count(self) -> int:
        """Places in the reference that can be matched. Under about 40, it is hard to find."""
        return count_places(self._frontal.points)

    def find_all(self, photo: Image) -> list[Homography]:
        """A map from the reference to the grey photo for each copy. It may mirror."""
        found: list[Alignment] = []
        for searched, found in enumerate(self.searches(photo)):
            is_sure = found and found[0].agreement >= CONVINCING_AGREEMENT
            if is_sure and (searched or not self._may_hide_others(found, photo)):
                break
        return [copy.reference_to_photo for copy in found]

    def searches(self, photo: Image) -> Iterator[list[Alignment]]:
        """The copies known after each of ever more thorough searches, the most alike first."""
        found: list[Alignment] = []
        for proposals in self._proposals(photo):
            self._check(proposals, photo, found)
            yield [
                copy._replace(reference_to_photo=copy.reference_to_photo @ self._to_small)
                for copy in sorted(found, key=lambda copy: -copy.agreement)
                if not self._is_echo(copy, found)
            ]

    def _proposals(self, photo: Image) -> Iterator[list[Homography]]:
        looks = []
        for longest, count in _LOOKS[: 1 if max(photo.shape) <= _LOOKS[0][0] else None]:
            small, to_small = shrunk(photo, longest)
            looks.append((describe(small, count), np.linalg.inv(to_small)))
            yield self._propose(self._frontal, *looks[-1])
        for look in looks:
            yield self._propose(self._tilted, *look)

    def _propose(self, views: Features, seen: Features, to_photo: Homography) -> list[Homography]:
        return [to_photo @ rough for rough in propose(views, seen, self._outline)]

    @cached_property
    def _tilted(self) -> Features:
        return describe_views(self._small, self._mask, (1.0, *_TILTS))

    def _check(self, proposals: list[Homography], photo: Image, found: list[Alignment]) -> None:
        """Add what the pixels bear out. Of two copies in one place, the more alike stays."""
        failures = 0
        for rough in proposals:
            if any(copy.agreement > 0.8 for copy in self._at(rough, found)):
                continue
            copy = align(self._small, photo, rough, self._mask)
            rivals = self._at(copy.reference_to_photo, found) if copy else []
            if copy and copy.agreement > max([MIN_AGREEMENT, *(r.agreement for r in rivals)]):
                found[:] = [*(old for old in found if all(old is not r for r in rivals)), copy]
            elif not rivals and (failures := failures + 1) == _MAX_FAILURES:
                return

    def _is_echo(self, copy: Alignment, found: list[Alignment]) -> bool:
        """A symmetric part, such as a banner, also fits a mirror image beside the true copy."""
        touching = self._at(copy.reference_to_photo, found, 0.03)
        return any(copy.agreement < 0.7 * other.agreement for other in touching)

    def _at(
        self, to_photo: Homography, found: list[Alignment], share: float = 0.4
    ) -> list[Alignment]:
        corners = project(to_photo, self._outline)
        return [
            copy
            for copy in found
            if overlap(corners, project(copy.reference_to_photo, self._outline)) > share
        ]

    def _may_hide_others(self, found: list[Alignment], photo: Image) -> bool:
        corners = project(
            found[0].reference_to_photo @ np.linalg.inv(self._to_small), self._outline
        )
        length = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).max()
        return max(photo.shape) > _LOOKS[0][0] and bool(length < _SMALL_COPY * max(photo.shape))
