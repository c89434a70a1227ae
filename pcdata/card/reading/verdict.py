"""From a portrait's measures to a reason to hold it back. Light to import."""

from pcdata.model.recipe import Thresholds
from pcdata.model.sample import Measures


def fault_in(measures: Measures, limits: Thresholds) -> str | None:
    """Shadow, dim light, tilt and mild blur are what a dataset is for, so they pass."""
    occlusion, mismatch = measures.occlusion or 0, measures.mismatch or 0
    is_unlike = measures.likeness is not None and measures.likeness < limits.min_likeness
    is_other = mismatch > limits.max_occlusion / 2
    tests = {
        "too-small": measures.px_per_mm is not None and measures.px_per_mm < limits.min_px_per_mm,
        "portrait-glare": (measures.glare or 0) > limits.max_glare,
        "portrait-covered": occlusion > limits.max_occlusion and occlusion > mismatch,
        # Another face also lacks the printed detail, but has its own instead.
        "portrait-blurred": (measures.blur_mm or 0) > limits.max_blur_mm and not is_other,
        "portrait-differs": is_unlike or is_other or occlusion + mismatch > limits.max_occlusion,
    }
    return next((reason for reason, failed in tests.items() if failed), None)
