"""The small vocabularies and shapes that the files share."""

from typing import Literal, TypeAlias

Status: TypeAlias = Literal["accepted", "review", "rejected"]
Origin: TypeAlias = Literal["real", "simulated", "imported"]
Split: TypeAlias = Literal["train", "test"]
Forgery: TypeAlias = Literal["swap", "warp", "morph", "foreign-signature"]
Kind: TypeAlias = str  # genuine, a Forgery, or the lab's own word for one of its pictures
Paper: TypeAlias = str  # a key of PAPERS_MM, or a size in millimetres such as 130x180
# A photo of cards; a portrait that was rectified elsewhere; a live photo of a subject.
Role: TypeAlias = Literal["capture", "portrait", "selfie"]

Point: TypeAlias = tuple[float, float]
Corners: TypeAlias = tuple[Point, Point, Point, Point]  # top left first, clockwise on the card
Rect: TypeAlias = tuple[float, float, float, float]  # x, y, width, height

PAPERS_MM = {"A4": (210.0, 297.0), "Letter": (215.9, 279.4), "10x15": (100.0, 150.0)}


def paper_mm(paper: Paper) -> tuple[float, float]:
    """Give a paper's width and height."""
    width, _, height = paper.partition("x")
    return PAPERS_MM.get(paper) or (float(width), float(height))
