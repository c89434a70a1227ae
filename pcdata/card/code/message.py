"""What a Graphic Code says: header, card id, template, text and an Ed25519 signature."""

import hashlib
import struct
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from pcdata.model.ids import CARD_ID_BYTES, is_card_id, pack_card_id, unpack_card_id

MAX_TEXT_BYTES = 48
# Layout version; template version, kind and length; text length; the key's id; the card's id.
_HEADER = struct.Struct(f">BBBHB4s{CARD_ID_BYTES}s")
_SIGNATURE_BYTES = 64
_CONTEXT = b"pcdata graphic code\0"


@dataclass(frozen=True)
class Message:
    layout_version: int
    template_version: int
    template_kind: int
    card_id: str
    template: bytes
    text: str = ""


@dataclass(frozen=True)
class SignedMessage:
    message: Message
    body: bytes
    signature: bytes

    def signed_by(self, public_key: bytes) -> bool:
        try:
            key = Ed25519PublicKey.from_public_bytes(public_key)
            key.verify(self.signature, _CONTEXT + self.body)
        except InvalidSignature:
            return False
        return True


def message_size(template_bytes: int, has_text: bool) -> int:
    return _HEADER.size + template_bytes + MAX_TEXT_BYTES * has_text + _SIGNATURE_BYTES


def sign(message: Message, key: Ed25519PrivateKey, size: int) -> bytes:
    """The signed message, padded to `size` bytes."""
    text = message.text.encode()
    header = _HEADER.pack(
        message.layout_version,
        message.template_version,
        message.template_kind,
        len(message.template),
        len(text),
        hashlib.sha256(key.public_key().public_bytes_raw()).digest(),
        pack_card_id(message.card_id),
    )
    body = header + message.template + text
    signed = body + key.sign(_CONTEXT + body)
    if len(signed) > size:
        raise ValueError(f"a message of {len(signed)} bytes does not fit in {size}")
    return signed.ljust(size, b"\0")


def parse(data: bytes) -> SignedMessage | None:
    """None for anything that `sign` cannot have written. The signature is not checked here."""
    if len(data) < _HEADER.size:
        return None
    layout, version, kind, template_bytes, text_bytes, _, packed_id = _HEADER.unpack_from(data)
    text_at = _HEADER.size + template_bytes
    signature_at = text_at + text_bytes
    end = signature_at + _SIGNATURE_BYTES
    card_id = unpack_card_id(packed_id)
    if end > len(data) or any(data[end:]) or not is_card_id(card_id):
        return None
    text = data[text_at:signature_at].decode(errors="replace")
    message = Message(layout, version, kind, card_id, data[_HEADER.size : text_at], text)
    return SignedMessage(message, data[:signature_at], data[signature_at:end])
