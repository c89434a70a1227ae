"""Who is drawn, and how they sit for one picture. Lengths are in the canvas's units."""

from dataclasses import dataclass

import numpy as np

from pcdata.model.arrays import Array

_SKINS = [(252, 222, 200), (238, 194, 162), (212, 160, 120), (170, 116, 82), (128, 86, 62)]
_HAIRS = [(28, 24, 26), (52, 36, 28), (88, 58, 38), (138, 70, 36), (182, 144, 84), (150, 148, 146)]
_IRISES = [(58, 36, 22), (96, 62, 32), (70, 104, 132), (78, 104, 70)]
_CLOTHES = [
    (44, 66, 110),
    (132, 46, 52),
    (46, 104, 90),
    (70, 72, 80),
    (186, 138, 58),
    (98, 72, 130),
]
HAIR_STYLES = ("short", "cropped", "bob", "long", "round")


@dataclass(frozen=True)
class Person:
    skin: Array
    hair: Array
    iris: Array
    clothes: Array
    hair_style: str
    hairline_y: float
    parting_x: float
    jaw_x: float
    chin_x: float
    chin_y: float
    eye_x: float
    eye_width: float
    eye_height: float
    eye_slant: float
    brow_y: float
    brow_arch: float
    brow_weight: float
    nose_y: float
    nose_width: float
    mouth_y: float
    mouth_width: float
    lip_height: float
    lip_colour: float
    lines: float
    stubble: float
    freckles: int


@dataclass(frozen=True)
class Sitting:
    smile: float
    turn: float
    roll_deg: float
    light_x: float
    backdrop: Array


def choose_person(rng: np.random.Generator) -> Person:
    between = rng.uniform
    tone = between(0, len(_SKINS) - 1)
    style = HAIR_STYLES[rng.integers(len(HAIR_STYLES))]
    nose_y = between(0.5, 0.66)
    mouth_y = nose_y + between(0.27, 0.37)
    return Person(
        skin=np.array([np.interp(tone, range(len(_SKINS)), row) for row in np.transpose(_SKINS)]),
        hair=np.array(_HAIRS[rng.integers(2 if tone > 2.3 else len(_HAIRS))], float),
        iris=np.array(_IRISES[rng.integers(2 if tone > 1.8 else len(_IRISES))], float),
        clothes=np.array(_CLOTHES[rng.integers(len(_CLOTHES))], float),
        hair_style=style,
        hairline_y=between(-1.0, -0.78),
        parting_x=between(-0.55, 0.55),
        jaw_x=between(0.72, 0.95),
        chin_x=between(0.22, 0.42),
        chin_y=mouth_y + between(0.5, 0.66),
        eye_x=between(0.39, 0.48),
        eye_width=between(0.165, 0.205),
        eye_height=between(0.07, 0.105),
        eye_slant=between(-0.015, 0.035),
        brow_y=between(-0.3, -0.2),
        brow_arch=between(0.03, 0.11),
        brow_weight=between(0.04, 0.085),
        nose_y=nose_y,
        nose_width=between(0.18, 0.28),
        mouth_y=mouth_y,
        mouth_width=between(0.3, 0.42),
        lip_height=between(0.08, 0.15),
        lip_colour=between(0.1, 0.5),
        lines=between(0, 1) ** 2,
        stubble=between(0, 0.4) * (style in ("short", "cropped")),
        freckles=int(between(0, 1) ** 3 * 120) + 3,
    )


def choose_sitting(rng: np.random.Generator, frontal: bool) -> Sitting:
    side = rng.choice([-1, 1])
    return Sitting(
        smile=rng.uniform(0.1, 0.3) if frontal else rng.uniform(0.4, 1),
        turn=0 if frontal else side * rng.uniform(0.04, 0.09),
        roll_deg=0 if frontal else rng.uniform(-5, 5),
        light_x=rng.uniform(-1, 1) * (0.5 if frontal else 1),
        backdrop=rng.uniform(212, 232) + rng.uniform(-9, 9) * np.array([1, 0, -1]),
    )
