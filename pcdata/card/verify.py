"""`verify`: a card's portrait against the template in its own signed code."""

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
from pcdata.imaging.geometry import grey
from pcdata.model.arrays import Array
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.model.print_files import Verifier
from pcdata.model.reasons import fault_in
from pcdata.model.recipe import OutputSettings, Thresholds

_MOST_FRAMES = 20  # of one clip or document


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


@dataclass(frozen=True)
class _SeenCard:
    reading: Reading
    template: Array | None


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
    for path in (Path(verifier), *paths):
        if not path.is_file():
            raise PcdataError(f"There is no file {path}. Check the path.")
    public_key, reader = _load(Path(verifier).read_bytes(), str(verifier))
    looks = [look for path in paths for look in _looks(path, reader)]
    codes = {look.reading.code for look in looks if look.reading.code}
    if not codes:
        cause = "The Graphic Code could not be read" if looks else "No card was found"
        return Verification(verdict="unreadable", reason=f"{cause}. Move closer and focus.")
    if len(codes) > 1:
        raise PcdataError(f"These photos show {len(codes)} different cards. Verify one at a time.")
    (code,) = codes
    if not code.signed_by(public_key):
        reason = "The code was not signed by this verifier's issuer."
        return Verification(verdict="bad-signature", reason=reason)
    # A QR code can be copied onto any card, so a portrait counts only beside the signed code.
    probes = [look.template for look in looks if look.reading.code and look.template is not None]
    return _compare(code.message, probes)


def _compare(message: Message, probes: list[Array]) -> Verification:
    known = {"card_id": message.card_id, "text": message.text or None, "frames": len(probes)}
    kinds = {(kind.code, kind.length): name for name, kind in TEMPLATE_KINDS.items()}
    kind = kinds.get((message.template_kind, len(message.template)))
    if kind is None or message.template_version != TEMPLATE_VERSION:
        raise PcdataError("This card's template is of a newer kind. Upgrade pcdata.")
    if not probes:
        reason = "The face is hidden, burnt out or too small. Take the photo again."
        return Verification(verdict="unreadable", reason=reason, **known)
    score = card_score(unpack_template(message.template, kind), np.array(probes))
    if score >= CARD_THRESHOLD:
        return Verification(verdict="genuine", score=score, **known)
    reason = "The portrait is not the one that the code describes."
    return Verification(verdict="mismatch", score=score, reason=reason, **known)


@lru_cache(maxsize=4)
def _load(content: bytes, path: str) -> tuple[bytes, CardReader]:
    try:
        verifier = Verifier.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format_version",) and first["type"] == "less_than_equal":
            raise PcdataError(f"{path} has a newer format. Upgrade pcdata.") from error
        cause = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
        fix = "Get print/verifier.json from the issuer again"
        raise PcdataError(f"{path} is damaged or no verifier file ({cause}). {fix}.") from error
    return bytes.fromhex(verifier.public_key), CardReader(verifier.layouts)


def _looks(path: Path, reader: CardReader) -> Iterator[_SeenCard]:
    try:
        frames = sweep(path, 2) if is_video(path) else read_frames(path)
        for photo in map(Photo, islice(frames, _MOST_FRAMES)):
            for reading in reader.read_all(photo.warper):
                yield _SeenCard(reading, _template(photo, reading) if reading.code else None)
    except UnreadableFile as error:
        raise PcdataError(f"{path} cannot be read: {error}") from error


def _template(photo: Photo, reading: Reading) -> Array | None:
    """None for a portrait that is too poor to judge."""
    face = photo.rectified(
        reading, reading.layout.portrait_mm, OutputSettings().face_dpi, cubic=True
    )
    if (landmarks := portrait_landmarks(face)) is None:
        return None
    hull = cv2.convexHull(landmarks.round().astype(np.int32))
    mask = cv2.fillConvexPoly(np.zeros(face.shape[:2], np.uint8), hull, 1)
    outside = ~in_view(reading, photo.frame.size)
    figures = {
        "glare": (grey(face)[mask > 0] >= BURNT).mean(),
        "occlusion": outside[cv2.resize(mask, outside.shape[::-1]) > 0].mean(),
    }
    is_poor = fault_in(
        pose_measures(reading).model_copy(update=figures), Thresholds(max_occlusion=0)
    )
    return None if is_poor else extract_template(face, landmarks)
