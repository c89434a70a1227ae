"""The stages in the order in which they happen. To add one, write its file and list it here."""

from importlib import import_module

from pydantic.alias_generators import to_pascal

from pcdata.simulation.stage import Stage


def _stages(*names: str) -> dict[str, type[Stage]]:
    """The stage `dot_gain` is the class `DotGain` in the file `dot_gain.py`."""
    return {
        name: getattr(import_module(f"{__package__}.{name}"), to_pascal(name)) for name in names
    }


PRINT_STAGES = _stages(
    "misregistration",
    "dot_gain",
    "screening",
    "dithering",
    "banding",
    "gamut",
    "colour_mixing",
    "photocopy",
    "paper",
    "wear",
    "laminate",
    "display",
)
CAPTURE_STAGES = _stages(
    "rendering",
    "uneven_light",
    "shadow",
    "glare",
    "defocus",
    "motion",
    "detail",
    "moire",
    "scanner",
    "white_balance",
    "sensor_noise",
    "tone_curve",
    "denoising",
    "sharpening",
    "grain",
    "ripples",
    "misalignment",
    "compression",
    "chip",
)
