"""`verify`: a card's portrait against the template in its own signed code."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import ValidationError
from threadpoolctl import ThreadpoolController

from pcdata.biometrics.default_matcher import CARD_THRESHOLD, card_score
from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.biometrics.template import TEMPLATE_VERSION, extract_template
from pcdata.biometrics.template_codec import unpack_template
from pcdata.biometrics.template_layout import TEMPLATE_KINDS
from pcdata.card.code.message import Message
from pcdata.card.reading.photo import Photo, Reading
from pcdata.card.reading.portrait_check import BURNT, in_view, pose_measures
from pcdata.card.reading.reader import CardReader
from pcdata.imaging.decode import is_video, read_frames, sweep
from pcdata.imaging.geometry import grey, project, rectangle
from pcdata.model.arrays import Array
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.print_files import Verifier
from pcdata.model.recipe import OutputSettings, Thresholds

_MOST_FRAMES = 20  # of one clip or document
_CODE_PX_PER_MM = 5  # below this, the Graphic Code's dots run together
_ADVICE = {
    "no-card": "No card was found. Show all of it, close and in focus.",
    "no-code": "This design has no signed code, so there is nothing to verify.",
    "cut-off": "Part of the card is out of the picture. Show all of it.",
    "too-small": "The card is too small in the picture. Move closer.",
    "bent": "The card is bent or creased. Hold it flat.",
    "code-unread": "The Graphic Code could not be read. Uncover it, focus, and hold still.",
    "no-face": "No face was found. Uncover the portrait, and keep glare off it.",
    "glare": "The face is burnt out. Tilt the card from the light.",
}


class Verification(Frozen):
    verdict: Literal["genuine", "mismatch", "bad-signature", "unreadable"]
    score: float | None = None
    """Higher is more alike; null unless a portrait was compared."""
    threshold: float = CARD_THRESHOLD
    reason: str | None = None
    card_id: str | None = None
    text: str | None = None
    """The signed text, if the card has any."""
    frames: int = 0
    """How many portraits were fused."""


@ThreadpoolController().wrap(limits=1)  # on matrices this small, more threads only spin
def verify(photos: str | Path | Sequence[str | Path], verifier: str | Path) -> Verification:
    """Check that a card's code is the issuer's, and that its portrait is the one in the code.

    Args:
        photos: One or more photos or clips of one card. Their portraits are fused.
        verifier: The issuer's `print/verifier.json`.

    Example:
        >>> pcdata.verify("card.jpg", "lab/print/verifier.json").verdict
        'genuine'
    """
    paths = [Path(photos)] if isinstance(photos, str | Path) else list(map(Path, photos))
    checker = CardVerifier.load(verifier)
    return checker.judge([card for path in paths for card in _cards_in(_existing(path), checker)])


@dataclass(frozen=True)
class SeenCard:
    """A card in one frame."""

    reading: Reading
    template: Array | None = None
    fault: str | None = None
    """Why its portrait is too poor to judge, or with a template, too poor to accuse."""


@dataclass(frozen=True)
class CardVerifier:
    """An issuer's public key, and a reader of its designs."""

    public_key: bytes
    reader: CardReader

    @staticmethod
    def load(path: str | Path) -> "CardVerifier":
        """Read a `verifier.json`."""
        return _load(_existing(Path(path)).read_bytes(), str(path))

    def see(self, photo: Photo, reading: Reading) -> SeenCard:
        """Describe a card's portrait, if its signed code was read in the same frame.

        A QR code can be copied onto any card, so a portrait counts only beside the signed code.
        """
        if not reading.code:
            return SeenCard(reading, fault=_why_no_code(photo, reading))
        return _described(photo, reading)

    def judge(self, cards: Sequence[SeenCard]) -> Verification:
        """Give the verdict on frames of one card."""
        codes = {card.reading.code for card in cards if card.reading.code}
        if len(codes) > 1:
            raise PcdataError(
                f"These photos show {len(codes)} different cards. Verify one at a time."
            )
        if not codes:
            return Verification(verdict="unreadable", reason=_advice(cards))
        (code,) = codes
        if not code.signed_by(self.public_key):
            reason = "The code was not signed by this verifier's issuer."
            return Verification(verdict="bad-signature", reason=reason)
        return _compare(code.message, [card for card in cards if card.reading.code])


def _compare(message: Message, cards: list[SeenCard]) -> Verification:
    probes = [card.template for card in cards if card.template is not None]
    known = {"card_id": message.card_id, "text": message.text or None, "frames": len(probes)}
    kinds = {(kind.code, kind.length): name for name, kind in TEMPLATE_KINDS.items()}
    kind = kinds.get((message.template_kind, len(message.template)))
    if kind is None or message.template_version != TEMPLATE_VERSION:
        raise PcdataError("This card's template is of a newer kind. Upgrade pcdata.")
    if not probes:
        return Verification(verdict="unreadable", reason=_advice(cards), **known)
    score = card_score(unpack_template(message.template, kind), np.array(probes))
    if score >= CARD_THRESHOLD:
        return Verification(verdict="genuine", score=score, **known)
    reason = "The portrait is not the one that the code describes."
    return Verification(verdict="mismatch", score=score, reason=reason, **known)


def _advice(cards: Sequence[SeenCard]) -> str:
    faults = Counter(card.fault for card in cards if card.fault)
    return _ADVICE[faults.most_common(1)[0][0] if faults else "no-card"]


def _why_no_code(photo: Photo, reading: Reading) -> str:
    if not (code := reading.layout.code):
        return "no-code"
    if not photo.warper.holds(project(reading.card_to_photo, rectangle(*code.rect_mm))).all():
        return "cut-off"
    if (pose_measures(reading).px_per_mm or 0) < _CODE_PX_PER_MM:
        return "too-small"
    return "bent" if reading.bend_mm else "code-unread"


def _described(photo: Photo, reading: Reading) -> SeenCard:
    face = photo.rectified(
        reading, reading.layout.portrait_mm, OutputSettings().face_dpi, cubic=True
    )
    outside = ~in_view(reading, photo.frame.size)
    if (landmarks := portrait_landmarks(face)) is None:
        return SeenCard(reading, fault="cut-off" if outside.any() else "no-face")
    hull = cv2.convexHull(landmarks.round().astype(np.int32))
    mask = cv2.fillConvexPoly(np.zeros(face.shape[:2], np.uint8), hull, 1)
    limits = Thresholds()
    faults = {
        "too-small": (pose_measures(reading).px_per_mm or 0) < limits.min_px_per_mm,
        "glare": (grey(face)[mask > 0] >= BURNT).mean() > limits.max_glare,
        "cut-off": outside[cv2.resize(mask, outside.shape[::-1]) > 0].any(),
    }
    if fault := next((name for name, is_there in faults.items() if is_there), None):
        return SeenCard(reading, fault=fault)
    return SeenCard(reading, extract_template(face, landmarks))


def _cards_in(path: Path, checker: CardVerifier) -> Iterator[SeenCard]:
    try:
        frames = sweep(path, 2) if is_video(path) else read_frames(path)
        for photo in map(Photo, islice(frames, _MOST_FRAMES)):
            for reading in checker.reader.read_all(photo.warper):
                yield checker.see(photo, reading)
    except UnreadableFile as error:
        raise PcdataError(f"{path} cannot be read: {error}") from error


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise PcdataError(f"There is no file {path}. Check the path.")
    return path


@lru_cache(maxsize=4)
def _load(content: bytes, path: str) -> CardVerifier:
    try:
        verifier = Verifier.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format_version",) and first["type"] == "less_than_equal":
            raise PcdataError(f"{path} has a newer format. Upgrade pcdata.") from error
        cause = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
        fix = "Get print/verifier.json from the issuer again"
        raise PcdataError(f"{path} is damaged or no verifier file ({cause}). {fix}.") from error
    return CardVerifier(bytes.fromhex(verifier.public_key), CardReader(verifier.layouts))
