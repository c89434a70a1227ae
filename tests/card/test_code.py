import cv2
import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from pcdata.card.code.decode import PX_PER_DOT, decode
from pcdata.card.code.encode import encode, grid_of, halftone, protect, repair
from pcdata.card.code.message import Message, parse, sign
from pcdata.card.design.house_style import code_picture
from pcdata.model.ids import new_card_id
from pcdata.model.layout import CodeField

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
FIELD = CodeField(
    rect_mm=(0, 0, 50.4, 28.8), tones=halftone(code_picture(), 42, 24), key="k", message_bytes=304
)
MESSAGE = np.random.default_rng(0).bytes(304)


def printed(message=MESSAGE, field=FIELD):
    dots = np.pad(encode(message, field), 3, constant_values=255)
    return np.kron(dots, np.ones((PX_PER_DOT, PX_PER_DOT), np.uint8))


def bent(patch):
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in patch.shape[::-1]))
    bow = 9 * np.sin(np.pi * x / patch.shape[1]) - 6
    return cv2.remap(patch, x, y + bow, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def right_third(patch, change):
    patch[:, -175:] = change(patch[:, -175:])
    return patch


@given(st.binary(min_size=304, max_size=304))
def test_any_message_comes_back(message):
    assert decode(printed(message), FIELD) == message


@pytest.mark.parametrize(
    "damage",
    [
        bent,
        lambda patch: cv2.GaussianBlur(patch, (0, 0), 2.2),
        lambda patch: cv2.blur(patch, (7, 1)),
        lambda patch: right_third(patch, lambda part: 140),
        lambda patch: right_third(patch, lambda part: part // 3),
    ],
    ids=["bent", "defocused", "shaken", "covered", "shadowed"],
)
def test_damage_is_corrected(damage):
    noise = np.random.default_rng(1).integers(0, 12, printed().shape, np.uint8)
    seen = cv2.add(cv2.convertScaleAbs(damage(printed()), alpha=0.7, beta=30), noise)
    assert decode(seen, FIELD) == MESSAGE


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_patch_says_nothing(level):
    assert decode(np.full_like(printed(), level), FIELD) is None


def test_another_key_reads_nothing():
    assert decode(printed(), FIELD.model_copy(update={"key": "other"})) is None


def test_filler_is_outside_the_dictionary_and_the_picture_shows():
    grid = grid_of(FIELD)
    words = {tuple(pattern) for pattern in grid.dictionaries.reshape(-1, 9)}
    filler = np.delete(grid.expected, grid.carriers, axis=0)
    assert len(words) == 256
    assert not words & {tuple(pattern) for pattern in filler}
    code, picture = (
        cv2.resize(image, (42, 24), interpolation=cv2.INTER_AREA).ravel()
        for image in (encode(MESSAGE, FIELD), code_picture())
    )
    assert np.corrcoef(code, picture)[0, 1] > 0.9


@given(st.integers(0, 10**6))
def test_errors_and_erasures_are_repaired(seed):
    rng, symbols = np.random.default_rng(seed), protect(MESSAGE, 797)
    hit = rng.permutation(797)[:190]
    symbols[hit] = rng.integers(0, 128, 190)
    doubt = np.zeros(797)
    doubt[hit[30:]] = 0.9
    assert repair(symbols, doubt, 304) == MESSAGE


@given(st.binary(max_size=222), st.text(max_size=12), st.integers(0, 10**6))
def test_a_signature_covers_every_bit(template, text, where):
    message = Message(1, 1, 0, new_card_id("s", 7), template, text)
    data, public = bytearray(sign(message, KEY, 352)), KEY.public_key().public_bytes_raw()
    assert parse(bytes(data)).message == message
    assert parse(bytes(data)).signed_by(public)
    data[where % 352] ^= 1 << where % 8
    changed = parse(bytes(data))
    assert changed is None or not changed.signed_by(public)


@given(st.binary(max_size=400))
def test_noise_is_no_signed_message(data):
    parsed = parse(data)
    assert parsed is None or not parsed.signed_by(KEY.public_key().public_bytes_raw())
