"""Verifying live: the card nearest the middle, judged on its latest frames. Nothing is stored."""

import time
from collections import deque
from pathlib import Path

import numpy as np

from pcdata.biometrics.dlib_models import face_detector, landmark_predictor
from pcdata.capture_app.replies import Outline, Reply, Setup
from pcdata.capture_app.server import Upload
from pcdata.card.reading.photo import Photo
from pcdata.card.verify import CardVerifier, SeenCard
from pcdata.model.ids import card_number

_LEAST_FRAMES, _MOST_FRAMES = 2, 8
_RECENT_S = 3


class Checking:
    """One run of `verify --live`."""

    def __init__(self, verifier: str | Path) -> None:
        self._verifier = CardVerifier.load(verifier)
        for load in (face_detector, landmark_predictor):  # or the first card would wait for them
            load()

    def setup(self) -> Setup:
        return Setup(mode="verify")

    def viewer(self) -> "_CheckViewer":
        return _CheckViewer(self._verifier)


class _CheckViewer:
    def __init__(self, verifier: CardVerifier) -> None:
        self._verifier = verifier
        self._recent: deque[tuple[float, SeenCard]] = deque(maxlen=_MOST_FRAMES)

    def look(self, upload: Upload) -> Reply:
        verifier, photo = self._verifier, Photo(upload.frame)
        middle = np.divide(photo.frame.size, 2)
        sightings = verifier.reader.sightings(photo.warper)
        if not sightings:
            self._recent.clear()
            return Reply(say="Show a card, close enough to fill half of the picture.")
        rough = min(sightings, key=lambda card: np.linalg.norm(card.corners.mean(axis=0) - middle))
        card = verifier.see(photo, verifier.reader.read(photo.warper, rough))
        corners = Outline.corners_of(card.reading, photo.frame.size)
        alone, now = verifier.judge([card]), time.monotonic()
        if card.reading.code:
            self._recent.append((now, card))
        same = [
            each
            for when, each in self._recent
            if now - when < _RECENT_S and each.reading.code == card.reading.code
        ]
        if alone.verdict == "unreadable":
            return Reply(say=str(alone.reason), outlines=[Outline(corners=corners, state="poor")])
        # This frame must agree with the others: a forgery can copy the last card's very code.
        fused = verifier.judge(same)
        if len(same) < _LEAST_FRAMES or fused.verdict != alone.verdict:
            return Reply(say="Hold still.", outlines=[Outline(corners=corners, state="seen")])
        which = f"Card {card_number(fused.card_id)}: " if fused.card_id else ""
        is_genuine = fused.verdict == "genuine"
        return Reply(
            say=which + (fused.reason or "The portrait matches the signed code."),
            outlines=[Outline(corners=corners, state="kept" if is_genuine else "poor")],
            verdict=fused.verdict,
            text=fused.text,
        )
