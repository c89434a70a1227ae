"""Card ids, and the opaque ids that stand in for names."""

import base64
import binascii
import hashlib
import hmac
import re
from typing import Annotated

from pydantic import StringConstraints

MAX_CARD_NUMBER = 99_999
CARD_ID_BYTES = 8
_TAG_BYTES = 5
_CARD_ID = re.compile(r"([A-Z2-7]{8})-(\d{5})[A-Z2-7]{2}")

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


def digest(*parts: object, length: int = 16) -> str:
    """A hex hash of the parts' text."""
    return hashlib.sha256("\x1f".join(map(str, parts)).encode()).hexdigest()[:length]


def keyed_digest(secret: str, *parts: object) -> str:
    """A hash that nobody can test a guessed name against without the dataset's secret."""
    return hmac.new(secret.encode(), digest(*parts, length=64).encode(), "sha256").hexdigest()[:16]


def new_card_id(secret: str, number: int, *content: object) -> str:
    """Such as `K7M2QX6A-00012C4`: 40 bits that make it unique, the card's number, a checksum."""
    tag = bytes.fromhex(keyed_digest(secret, "card", number, *content))[:_TAG_BYTES]
    return unpack_card_id(tag + number.to_bytes(CARD_ID_BYTES - _TAG_BYTES))


def card_number(card_id: str) -> int:
    return int(card_id[9:14])


def pack_card_id(card_id: str) -> bytes:
    number = card_number(card_id).to_bytes(CARD_ID_BYTES - _TAG_BYTES)
    return base64.b32decode(card_id[:8]) + number


def unpack_card_id(packed: bytes) -> str:
    tag, number = base64.b32encode(packed[:_TAG_BYTES]), int.from_bytes(packed[_TAG_BYTES:])
    check = base64.b32encode(binascii.crc_hqx(packed, 0xFFFF).to_bytes(2))[:2]
    return f"{tag.decode()}-{number:05d}{check.decode()}"


def is_card_id(text: str) -> bool:
    """Whether the text has a card id's form and its checksum holds."""
    return bool(_CARD_ID.fullmatch(text)) and unpack_card_id(pack_card_id(text)) == text


def sample_id_of(source_identity: str, *place: object) -> str:
    """With no place, the id of the row that stands for the whole file."""
    return digest("sample", source_identity, *place)
