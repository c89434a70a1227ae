import cv2
import numpy as np
import pytest

from pcdata.imaging.decode import read_image
from pcdata.imaging.encode import png_bytes
from pcdata.imaging.geometry import grey, homography_between, outline_of, project, rectangle
from pcdata.model.errors import PcdataError
from pcdata.rectification.features import FeatureFinder
from pcdata.rectification.reference import locate, rectify


def poster(seed, size=(320, 200)):
    rng = np.random.default_rng(seed)
    image = np.full(size[::-1], 220, np.uint8)
    for _ in range(size[0] * size[1] // 700):
        at, letter = rng.integers(0, size).tolist(), chr(rng.integers(65, 91))
        cv2.putText(image, letter, at, 2, rng.uniform(0.5, 1.4), int(rng.integers(160)), 2, 16)
    return image


def scene(*placed):
    large = cv2.resize(poster(99, (400, 300)), (1600, 1200))
    for image, corners in placed:
        to_large = homography_between(outline_of(image), np.multiply(corners, 2) + 0.5)
        cv2.warpPerspective(image, to_large, (1600, 1200), large, borderMode=cv2.BORDER_TRANSPARENT)
    return cv2.resize(large, (800, 600), interpolation=cv2.INTER_AREA) // 2 + 40


@pytest.mark.parametrize(
    "corners",
    [
        [[600, 420], [210, 450], [180, 170], [590, 190]],
        [[600, 150], [200, 170], [190, 430], [620, 400]],  # mirrored
        [[350, 100], [460, 160], [460, 420], [350, 470]],  # from far to one side
    ],
)
def test_rectify(tmp_path, corners):
    photo, reference, out = (tmp_path / name for name in ("photo.png", "poster.png", "out.png"))
    reference.write_bytes(png_bytes(poster(0)))
    photo.write_bytes(png_bytes(scene((poster(0), corners))))
    result = rectify(photo, reference, out)
    assert np.abs(np.subtract(result.corners, corners)).max() < 0.7
    assert result.mirrored == (corners[0] == [600, 150])
    assert np.corrcoef(grey(read_image(out)).ravel(), poster(0).ravel())[0, 1] > 0.8
    with pytest.raises(PcdataError, match="inputs"):
        rectify(photo, reference, photo)


def test_what_is_not_there_is_not_found():
    reference, lookalike, place = poster(0), poster(1), rectangle(200, 150, 400, 250)
    finder = FeatureFinder(reference)
    lookalike[:70, :110] = reference[:70, :110]  # as two posters share a logo
    for photo in (scene((lookalike, place)), np.zeros((300, 400), np.uint8), reference[:1, :1]):
        assert locate(finder, reference, photo) is None


@pytest.mark.parametrize("shape", [(100, 100), (1, 1), (2, 3000)])
def test_a_plain_reference_has_no_features(shape):
    finder = FeatureFinder(np.full(shape, 200, np.uint8))
    assert finder.feature_count == 0 and finder.find_all(poster(0)) == []


def test_copies_that_differ_outside_the_mask_are_all_found():
    reference, mask = poster(0), np.ones((200, 320), np.uint8)
    mask[50:150, 30:170] = 0
    places = [rectangle(x, y, 320, 200) for x in (40, 430) for y in (40, 330)]
    places[1], places[2] = places[1][[2, 3, 0, 1]], places[2][[1, 0, 3, 2]]
    copies = [np.where(mask, reference, poster(seed)) for seed in range(1, 5)]
    found = FeatureFinder(reference, mask).find_all(scene(*zip(copies, places, strict=True)))
    outlines = np.array([project(copy, outline_of(reference)) for copy in found])
    assert len(found) == 4
    assert all(np.abs(outlines - place).max(axis=(1, 2)).min() < 1 for place in places)


def test_graffiti(shared_data):
    wall = shared_data / "graffiti"
    reference = grey(read_image(wall / "img1.jpg"))
    finder, outline = FeatureFinder(reference), outline_of(reference)
    for view, limit in {2: 2, 3: 2, 4: 2, 5: 5, 6: 5}.items():
        found = locate(finder, reference, grey(read_image(wall / f"img{view}.jpg")))
        truth = project(np.loadtxt(wall / f"H1to{view}.txt"), outline)
        errors = np.linalg.norm(project(found.to_photo, outline) - truth, axis=1)
        assert errors.mean() < limit
    for path in sorted((shared_data / "backgrounds").glob("*.jpg")):
        assert locate(finder, reference, grey(read_image(path))) is None
