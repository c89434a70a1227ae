"""`verify`: a card's portrait against the template in its own signed code."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import ValidationError
from threadpoolctl import ThreadpoolController

from pcdata.biometrics.default_matcher import CARD_THRESHOLD, CardMatcher, is_genuine
from pcdata.biometrics.landmarks import portrait_landmarks
from pcdata.biometrics.template import TEMPLATE_VERSION, extract_template
from pcdata.biometrics.template_codec import unpack_template
from pcdata.biometrics.template_layout import TEMPLATE_KINDS
from pcdata.card.code.message import Message
from pcdata.card.reading.photo import Photo, Reading
from pcdata.card.reading.portrait_check import BURNT, in_view, pose_measures
from pcdata.card.reading.reader import CardReader
from pcdata.imaging.decode import is_video, read_frames, sweep
from pcdata.imaging.filters import blur, log_brightness
from pcdata.imaging.geometry import grey, rectangle, size_at
from pcdata.model.arrays import Array, Image, Points
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.layout import Layout
from pcdata.model.print_files import Verifier
from pcdata.model.recipe import OutputSettings, Thresholds
from pcdata.rectification.align import steady_part

_MOST_FRAMES = 20  # of one clip or document
_CODE_PX_PER_MM = 5  # below this, the Graphic Code's dots run together
_SURELY_ANOTHER = 0.6  # clear photos of genuine cards have scored no less than 0.66
_FLAT_MM, _EVEN_LIGHT, _LEAST_CONTRAST = 0.5, 1.3, 0.08  # past these, nobody is accused
_SCREEN_PX, _LIGHT_PX_PER_MM = 2, 5
_ADVICE = {
    "no-card": "No card was found. Show all of it, close and in focus.",
    "no-code": "This design has no signed code, so there is nothing to verify.",
    "cut-off": "Part of the card is out of the picture. Show all of it.",
    "too-small": "The card is too small in the picture. Move closer.",
    "bent": "The card is bent or creased. Hold it flat.",
    "code-unread": "The Graphic Code could not be read. Uncover it, focus, and hold still.",
    "no-face": "No face was found. Uncover the portrait, and keep glare off it.",
    "shadow": "The portrait is partly shaded or covered. Show all of it in even light.",
    "faint": "The portrait shows too little detail: the print is dark, or the light is poor.",
    "doubtful": "The portrait is like the signed one, but not enough. Try again, close and in even "
    "light. If that does not help, it may be a morph.",
    "glare": "The face is burnt out. Tilt the card from the light.",
}


class Verification(Frozen):
    verdict: Literal["genuine", "mismatch", "bad-signature", "unreadable"]
    score: float | None = None
    """Higher is more alike; null unless a portrait was compared."""
    threshold: float = CARD_THRESHOLD
    retained: float | None = None
    """How much of the template's own character the portrait has. A morph has too little."""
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
    described = [card for card in cards if card.template is not None]
    known: dict[str, Any] = {"card_id": message.card_id, "text": message.text or None}
    kinds = {(kind.code, kind.length): name for name, kind in TEMPLATE_KINDS.items()}
    kind = kinds.get((message.template_kind, len(message.template)))
    if kind is None or message.template_version != TEMPLATE_VERSION:
        raise PcdataError("This card's template is of a newer kind. Upgrade pcdata.")
    if not described:
        return Verification(verdict="unreadable", reason=_advice(cards), **known)
    clear = [card for card in described if not card.fault]
    matcher = CardMatcher()
    probes = matcher.project(np.array([card.template for card in clear or described]))
    reference = matcher.project(unpack_template(message.template, kind))[None]
    # Frames are fused as means, so that more of them give a forgery no more chances.
    score = matcher.score_each(reference, probes).mean()
    retained = matcher.retained(reference, probes).mean()
    known |= {"score": float(score), "retained": float(retained), "frames": len(probes)}
    if is_genuine(score, retained):
        return Verification(verdict="genuine", **known)
    if clear and score < _SURELY_ANOTHER:
        reason = "The portrait is not the one that the code describes."
        return Verification(verdict="mismatch", reason=reason, **known)
    reason = _ADVICE["doubtful"] if clear else _advice(described)
    return Verification(verdict="unreadable", reason=reason, **known)


def _advice(cards: Sequence[SeenCard]) -> str:
    faults = Counter(card.fault for card in cards if card.fault)
    return _ADVICE[faults.most_common(1)[0][0] if faults else "no-card"]


def _why_no_code(photo: Photo, reading: Reading) -> str:
    if not (code := reading.layout.code):
        return "no-code"
    if not photo.warper.holds(reading.to_photo(rectangle(*code.rect_mm))).all():
        return "cut-off"
    if (pose_measures(reading).px_per_mm or 0) < _CODE_PX_PER_MM:
        return "too-small"
    return "bent" if reading.bend_mm else "code-unread"


def _described(photo: Photo, reading: Reading) -> SeenCard:
    face = photo.rectified(
        reading, reading.layout.portrait_mm, OutputSettings().face_dpi, cubic=True
    )
    outside = ~in_view(reading, photo.frame.size)
    if (landmarks := _landmarks(grey(face))) is None:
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
    doubts = {
        "bent": reading.bend_mm > _FLAT_MM,
        "shadow": _unevenness(photo, reading) > _EVEN_LIGHT,
        "faint": log_brightness(blur(grey(face), _SCREEN_PX))[mask > 0].std() < _LEAST_CONTRAST,
    }
    doubt = next((name for name, is_there in doubts.items() if is_there), None)
    return SeenCard(reading, extract_template(face, landmarks), doubt)


def _landmarks(face: Image) -> Points | None:
    """The detector misses dark faces on a dark print, and any under a coarse screen or noise."""
    if (landmarks := portrait_landmarks(face)) is not None:
        return landmarks
    soft, (height, width) = blur(face, _SCREEN_PX), face.shape
    middle = soft[height // 3 : 3 * height // 4, width // 3 : 2 * width // 3]
    darkest, lightest = np.percentile(middle, [1, 99])
    curve = np.interp(np.arange(256), [-1, darkest, lightest + 1, 257], [0, 20, 200, 255])
    return portrait_landmarks(cv2.LUT(soft, curve.astype(np.uint8)))


def _unevenness(photo: Photo, reading: Reading) -> float:
    """The ratio of most to least light around the portrait, which a shadow or a thumb crosses."""
    blank, ring = _surround(reading.layout)
    if not ring.any():
        return 1
    seen = grey(reading.warp(photo.warper, reading.layout.rect_mm, blank.shape[::-1]))
    least, most = np.percentile(cv2.blur(seen, (3, 3))[ring] / blank[ring], [3, 97])
    return float(most / max(least, 1e-3))


@lru_cache(maxsize=8)
def _surround(layout: Layout) -> tuple[Image, Array]:
    """A design's small, grey artwork, and a mask of its light parts within 2 mm of the portrait."""
    size, card = size_at(layout.rect_mm, _LIGHT_PX_PER_MM), layout.rect_mm
    blank = cv2.imdecode(np.frombuffer(layout.blank_png, np.uint8), cv2.IMREAD_GRAYSCALE)
    blank = cv2.resize(blank, size, interpolation=cv2.INTER_AREA)
    changing = [layout.portrait_mm, layout.qr_mm, layout.number_mm, *layout.texts_mm]
    changing += [layout.code.rect_mm] if layout.code else []
    x, y, width, height = np.multiply(layout.portrait_mm, _LIGHT_PX_PER_MM).round().astype(int)
    reach, near = 2 * _LIGHT_PX_PER_MM, np.zeros(blank.shape, bool)
    near[max(0, y - reach) : y + height + reach, max(0, x - reach) : x + width + reach] = True
    is_light = cv2.erode(blank, np.ones((5, 5), np.uint8)) > 170
    ring = near & is_light & (steady_part(size, card, changing, 0.6) > 0)
    return cv2.blur(blank, (3, 3)), ring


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
