"""The small vocabularies and shapes that the files share."""

from typing import Literal, TypeAlias

Status: TypeAlias = Literal["accepted", "review", "rejected"]
Origin: TypeAlias = Literal["real", "simulated", "imported"]
Split: TypeAlias = Literal["train", "test"]
Forgery: TypeAlias = Literal["swap", "warp", "morph", "foreign-signature"]
Kind: TypeAlias = Literal["genuine", "swap", "warp", "morph", "foreign-signature"]
Paper: TypeAlias = Literal["A4", "Letter"]
# A photo of cards; a portrait that was rectified elsewhere; a live photo of a subject.
Role: TypeAlias = Literal["capture", "portrait", "selfie"]

Point: TypeAlias = tuple[float, float]
Corners: TypeAlias = tuple[Point, Point, Point, Point]  # top left first, clockwise on the card
Rect: TypeAlias = tuple[float, float, float, float]  # x, y, width, height
