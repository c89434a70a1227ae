"""From a portrait's measures to a reason to hold it back. Light to import."""

from pcdata.model.recipe import Thresholds
from pcdata.model.sample import Measures


def fault_in(measures: Measures, limits: Thresholds) -> str | None:
    """Shadow, dim light, tilt and mild blur are what a dataset is for, so they pass."""
    occlusion, mismatch = measures.occlusion or 0, measures.mismatch or 0
    is_unlike = measures.likeness is not None and measures.likeness < limits.min_likeness
    tests = {
        "too-small": measures.px_per_mm is not None and measures.px_per_mm < limits.min_px_per_mm,
        "portrait-glare": (measures.glare or 0) > limits.max_glare,
        "portrait-covered": occlusion > limits.max_occlusion and occlusion > mismatch,
        "portrait-differs": is_unlike or occlusion + mismatch > limits.max_occlusion,
        "portrait-blurred": (measures.blur_mm or 0) > limits.max_blur_mm,
    }
    return next((reason for reason, failed in tests.items() if failed), None)
