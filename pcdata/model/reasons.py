"""Why a sample is not accepted, and what a person can do about it."""

from typing import NamedTuple

from pcdata.model.recipe import Thresholds
from pcdata.model.sample import Measures
from pcdata.model.terms import Status


class Reason(NamedTuple):
    status: Status
    advice: str


REASONS = {
    "unreadable": Reason("rejected", "The file is damaged. Copy it from the device again."),
    "empty": Reason("rejected", "The file is empty. Copy it from the device again."),
    "truncated": Reason("rejected", "The file is cut short. Copy it from the device again."),
    "unsupported": Reason(
        "rejected", "pcdata cannot read this kind of file. Save it as JPEG, PDF or MP4."
    ),
    "too-large": Reason("rejected", "The file is past a limit. Save it smaller or split it."),
    "crashed": Reason("rejected", "Reading this file failed. The next build tries it again."),
    "no-card": Reason("rejected", "No card was found. Reshoot in focus, with the card in view."),
    "foreign-card": Reason("rejected", "Another dataset issued this card. Ingest it there."),
    "withdrawn": Reason("rejected", "This card's subject has withdrawn. Destroy the card."),
    "digital-copy": Reason(
        "rejected",
        "This is a digital copy, not a capture. Print it, then photograph or scan the paper.",
    ),
    "black-and-white": Reason(
        "rejected", "The scan has only black and white. Scan again in colour or grey."
    ),
    "card-cut-off": Reason(
        "rejected",
        "The frame's edge cuts this card. Nothing to do, if another photo has all of it.",
    ),
    "portrait-cut-off": Reason("rejected", "The face is out of frame. Reshoot the whole card."),
    "portrait-covered": Reason("rejected", "The face is covered. Hold the card by its edge."),
    "portrait-glare": Reason("rejected", "The face is burnt out. Tilt the card from the light."),
    "portrait-blurred": Reason("rejected", "The face is smeared. Focus and hold the phone still."),
    "too-small": Reason("rejected", "The card is too small in the photo. Move closer."),
    "codes-unreadable": Reason("review", "Neither code could be read. Name the card, or reshoot."),
    "codes-disagree": Reason("review", "The two codes name different cards. Check the print."),
    "portrait-differs": Reason("review", "The face is not the one printed on that card. Check it."),
    "poor-alignment": Reason("review", "The card's outline is unsure. Check its corners."),
    "misfiled": Reason("review", "This looks like another subject's picture. Relabel or accept."),
    "no-face": Reason("rejected", "No face was found. Take the picture again."),
    "several-faces": Reason("rejected", "There is more than one face. Crop or retake it."),
    "no-consent": Reason("rejected", "The subject table gives no consent for this person."),
}


def fault_in(measures: Measures, limits: Thresholds, *, recapture: bool = False) -> str | None:
    """Name the reason to hold a portrait back, if there is one.

    Shadow, dim light, tilt and mild blur are what a dataset is for, so they pass. A `recapture`
    shows a screen or a copy, whose moiré and lost tones are what it is taken for.
    """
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
