"""Why a sample is not accepted, and what a person can do about it."""

from typing import NamedTuple

from pcdata.model.recipe import Thresholds
from pcdata.model.sample import Measures
from pcdata.model.terms import Status

_RECAPTURE_LIKENESS = 0.03  # what strong moiré takes
_SMEAR_HIDES = 0.45  # the share of a face that can seem hidden when it is only smeared
_SEEMING_BLUR_MM = 0.85  # the most that is measured on another face that is sharp
_LIKENESS_PER_MM = 0.65  # the most that blur takes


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
    "may-be-copy": Reason(
        "review", "This may be the original with edited tones. Accept it only if it was printed."
    ),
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
    blur_mm, likeness = measures.blur_mm or 0, 1 if measures.likeness is None else measures.likeness
    is_smeared = blur_mm > limits.max_blur_mm
    is_unlike = likeness < limits.min_likeness - _RECAPTURE_LIKENESS * recapture
    is_other = mismatch > limits.max_occlusion / 2
    # A smear takes detail from everywhere, and so also seems to hide some of the face.
    is_hidden = occlusion > max(limits.max_occlusion, mismatch, _SMEAR_HIDES * is_smeared)
    # Another face also lacks the printed detail, but is less alike than that would explain.
    is_only_smeared = likeness > 1.15 - _LIKENESS_PER_MM * blur_mm
    is_only_smeared &= blur_mm > _SEEMING_BLUR_MM or not is_other
    tests = {
        "too-small": measures.px_per_mm is not None and measures.px_per_mm < limits.min_px_per_mm,
        # A copier turns light skin white, which counts only if it takes the features with it.
        "portrait-glare": (measures.glare or 0) > limits.max_glare and (is_hidden or not recapture),
        "portrait-covered": is_hidden,
        "portrait-blurred": is_smeared and is_only_smeared,
        "portrait-differs": is_unlike or is_other or occlusion + mismatch > limits.max_occlusion,
    }
    return next((reason for reason, failed in tests.items() if failed), None)
