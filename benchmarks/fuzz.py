"""Damaged codes and messages, for ten minutes: no crash, and never a message that was not sent."""

import sys
import time
import warnings
from collections import Counter

import cv2
import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.workspace import SEED
from pcdata.card.code.decode import PX_PER_DOT, decode
from pcdata.card.code.encode import encode, halftone
from pcdata.card.code.message import Message, message_size, parse, sign
from pcdata.card.design.house_style import code_picture
from pcdata.model.ids import new_card_id
from pcdata.model.layout import CodeField

KEY = Ed25519PrivateKey.generate()
SIZE = message_size(222, has_text=True)
FIELD = CodeField(
    rect_mm=(0, 0, 50.4, 28.8), tones=halftone(code_picture(), 42, 24), key="", message_bytes=SIZE
)


def message(rng):
    card_id = new_card_id("fuzz", int(rng.integers(1, 99_999)))
    return sign(Message(1, 1, 0, card_id, rng.bytes(222), "é" * rng.integers(24)), KEY, SIZE)


def printed(data):
    dots = np.pad(encode(data, FIELD), 3, constant_values=255)
    return np.kron(dots, np.ones((PX_PER_DOT, PX_PER_DOT), np.uint8))


def damaged(patch, other, rng):
    (top, bottom), (left, right) = (np.sort(rng.integers(0, side, 2)) for side in patch.shape)
    match rng.integers(8):
        case 0:
            return cv2.GaussianBlur(patch, (0, 0), rng.uniform(0.5, 5))
        case 1:
            return cv2.add(patch, rng.normal(0, rng.uniform(5, 300), patch.shape), dtype=cv2.CV_8U)
        case 2:
            patch[top:bottom, left:right] = rng.choice([0, 128, 255])
        case 3:
            patch[:, left:] = other[:, left:]
        case 4:
            return np.roll(patch, rng.integers(-14, 15, 2), (0, 1))
        case 5:
            return cv2.convertScaleAbs(
                patch, alpha=rng.uniform(-1, 1) ** 3, beta=rng.uniform(0, 255)
            )
        case 6:
            return cv2.addWeighted(patch, 0.5, other, rng.uniform(0, 0.6), 0)
        case _:
            patch[top:bottom] = rng.integers(0, 256, patch[top:bottom].shape)
    return patch


def mutated(data, rng):
    changed = bytearray(data[: rng.integers(len(data))] if rng.random() < 0.2 else data)
    for _ in range(rng.integers(1, 4) if changed else 0):
        changed[rng.integers(min(len(changed), rng.choice([20, SIZE])))] = rng.integers(256)
    return bytes(changed)


if __name__ == "__main__":
    warnings.simplefilter("error")
    rng, counts, public = (
        np.random.default_rng(SEED),
        Counter(),
        KEY.public_key().public_bytes_raw(),
    )
    while time.process_time() < float((sys.argv[1:] or [600])[0]):
        sent = message(rng), message(rng)
        clean, other = map(printed, sent)
        for _ in range(10):
            patch = clean.copy()
            for _ in range(rng.integers(1, 4)):
                patch = damaged(patch, other, rng)
            read = decode(patch, FIELD)
            assert read is None or read in sent, "a false decode"
            counts["codes refused" if read is None else "codes read"] += 1
        for _ in range(300):
            parsed = parse(mutated(sent[0], rng))
            assert not (parsed and parsed.signed_by(public)) or parsed == parse(sent[0]), (
                "a forgery"
            )
            counts["messages"] += 1
    print(dict(counts), "with no crash and no false decode")
