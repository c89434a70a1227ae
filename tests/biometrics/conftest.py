import cv2
import numpy as np
import pytest

from pcdata.biometrics.template import extract_template
from pcdata.simulation.portraits import draw_portrait


@pytest.fixture(scope="package")
def portraits():
    return [draw_portrait(seed) for seed in range(3)]


@pytest.fixture(scope="package")
def templates(portraits):
    return np.array([extract_template(portrait) for portrait in portraits])


@pytest.fixture(scope="package")
def captured_templates(portraits):
    """Of smaller, duller, blurred and noisy copies."""
    rng = np.random.default_rng(0)
    small = [cv2.resize(cv2.GaussianBlur(p, (0, 0), 1.5), None, fx=0.6, fy=0.6) for p in portraits]
    dull = [(0.6 * p + 40 + rng.normal(0, 3, p.shape)).astype(np.uint8) for p in small]
    return np.array([extract_template(portrait) for portrait in dull])
