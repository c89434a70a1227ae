"""Saving a sample's pictures, and describing its face."""

from typing import Any

from pcdata.biometrics.template import extract_template
from pcdata.imaging.encode import jpeg_bytes, png_bytes
from pcdata.model.arrays import Image, Points
from pcdata.store.files import write_atomic
from pcdata.store.store import Store


def save_face(store: Store, sample_id: str, face: Image, *, simulated: bool = False) -> str:
    """Lossless. Returns the path within the dataset."""
    content = png_bytes(face, simulated=simulated)
    return _save(store, f"faces/{sample_id[:2]}/{sample_id}.png", content)


def save_card(store: Store, sample_id: str, card: Image, *, simulated: bool = False) -> str:
    content = jpeg_bytes(card, simulated=simulated)
    return _save(store, f"cards/{sample_id[:2]}/{sample_id}.jpg", content)


def face_fields(face: Image, landmarks: Points | None) -> dict[str, Any]:
    """A finding's `landmarks` and `template`."""
    if landmarks is None:
        return {}
    template = extract_template(face, landmarks)
    packed = None if template is None else template.astype("<f4").tobytes()
    return {"landmarks": landmarks.round(1).tolist(), "template": packed}


def _save(store: Store, name: str, content: bytes) -> str:
    write_atomic(store.crops / name, content, durable=False)
    return f"{store.crops.name}/{name}"
