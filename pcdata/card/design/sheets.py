"""Cards on pages: a true-size PDF with cut marks and a ruler."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pikepdf import Dictionary, Job, Name, Operator, Pdf, Stream, String, unparse_content_stream

from pcdata.imaging.geometry import MM_PER_INCH
from pcdata.model.terms import Paper, Rect, paper_mm

_POINTS_PER_MM = 72 / MM_PER_INCH
_OFFICE_PAPER_MM = 200, 270  # anything smaller is taken for photo paper


class _Margins(NamedTuple):
    """In millimetres. They place the cards that were printed already, so never change them."""

    gap: float
    side: float
    top: float
    foot: float
    ruler: int


_OFFICE, _PHOTO = _Margins(6.0, 10.0, 14.0, 26.0, 100), _Margins(3.0, 4.0, 4.0, 13.0, 40)


@dataclass(frozen=True)
class Page:
    paper: Paper
    caption: str
    cards: Sequence[tuple[Rect, Path]]  # each card's place, and its artwork as an RGB PNG


def places(paper: Paper, size_mm: tuple[float, float]) -> list[Rect]:
    """Find where the cards of one page lie, from its top left. There are none if none fits."""
    (page_width, page_height), (width, height) = paper_mm(paper), size_mm
    gap, side, top, foot, _ = _margins(paper)
    columns = int((page_width - 2 * side + gap) / (width + gap))
    rows = int((page_height - top - foot + gap) / (height + gap))
    left = (page_width - columns * (width + gap) + gap) / 2
    return [
        (round(left + x * (width + gap), 2), round(top + y * (height + gap), 2), *size_mm)
        for y in range(rows)
        for x in range(columns)
    ]


def _margins(paper: Paper) -> _Margins:
    short, long = sorted(paper_mm(paper))
    return _OFFICE if short >= _OFFICE_PAPER_MM[0] and long >= _OFFICE_PAPER_MM[1] else _PHOTO


def write_pages(pages: Sequence[Page], path: Path) -> None:
    with Pdf.new() as pdf:
        for page in pages:
            _add_page(pdf, page)
        _save(pdf, path)


def join(parts: Sequence[Path], path: Path) -> None:
    """Pictures are copied from file to file, so memory does not grow with the cards."""
    pages = [{"file": str(part)} for part in parts]
    job = Job({"empty": "", "pages": pages, "outputFile": str(path)})
    with job.create_pdf() as pdf:
        _save(pdf, path)


def _save(pdf: Pdf, path: Path) -> None:
    pdf.Root.ViewerPreferences = Dictionary(PrintScaling=Name("/None"), Duplex=Name.Simplex)
    with path.open("wb") as file:
        pdf.save(file, static_id=True, min_version="1.7")


def _add_page(pdf: Pdf, page: Page) -> None:
    (width, height), margins = paper_mm(page.paper), _margins(page.paper)
    tick = margins.gap / 6  # a cut mark starts this far from its corner, and ends halfway across
    sheet = pdf.add_blank_page(page_size=(width * _POINTS_PER_MM, height * _POINTS_PER_MM))
    font = Dictionary(
        Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica, Encoding=Name.WinAnsiEncoding
    )
    sheet.Resources = Dictionary(Font=Dictionary(F=font), XObject=Dictionary())
    steps: list[tuple[Any, ...]] = [
        (_POINTS_PER_MM, 0, 0, _POINTS_PER_MM, 0, 0, "cm"),
        (0.1, "w"),
    ]
    for number, ((x, top, w, h), artwork) in enumerate(page.cards):
        y, name = height - top - h, Name(f"/Card{number}")
        sheet.Resources.XObject[name] = _png_stream(pdf, artwork.read_bytes())
        steps += [("q",), (w, 0, 0, h, x, y, "cm"), (name, "Do"), ("Q",)]
        for corner_x, out_x in ((x, -tick), (x + w, tick)):
            for corner_y, out_y in ((y, -tick), (y + h, tick)):
                steps += _line(corner_x + out_x, corner_y, corner_x + 3 * out_x, corner_y)
                steps += _line(corner_x, corner_y + out_y, corner_x, corner_y + 3 * out_y)
    steps += _footer(width, margins, page.caption)
    content = unparse_content_stream([(step[:-1], Operator(str(step[-1]))) for step in steps])
    sheet.Contents = pdf.make_stream(content)


def _footer(width: float, margins: _Margins, caption: str) -> list[tuple[Any, ...]]:
    """A ruler and two lines of text, smaller on photo paper."""
    length, size = margins.ruler, min(1, margins.foot / 24)
    left, base = (width - length) / 2, 16 * size
    steps = _line(left, base, left + length, base)
    for mm in range(length + 1):
        tick = 1.2 + 0.8 * (mm % 5 == 0) + (mm % 10 == 0)
        steps += _line(left + mm, base, left + mm, base + tick * size)
        if mm % 10 == 0:
            steps += _text(left + mm - 0.6 * size * len(str(mm)), 19.6 * size, 2.2 * size, str(mm))
    advice = f"Print at 100% (actual size), in colour. This ruler must measure {length} mm."
    for y, line in ((12.4, advice), (8.6, caption)):
        steps += _text(left - (1 - size) * 8, y * size, 2.8 * size, line)
    return steps


def _line(x0: float, y0: float, x1: float, y1: float) -> list[tuple[Any, ...]]:
    return [(x0, y0, "m"), (x1, y1, "l"), ("S",)]


def _text(x: float, y: float, size_mm: float, text: str) -> list[tuple[Any, ...]]:
    letters = String(text.encode("cp1252", errors="replace"))
    return [("BT",), (Name.F, size_mm, "Tf"), (x, y, "Td"), (letters, "Tj"), ("ET",)]


def _png_stream(pdf: Pdf, png: bytes) -> Stream:
    """PDF reads PNG's compressed rows as they are, which is lossless and costs no time."""
    width, height = struct.unpack_from(">II", png, 16)
    rows, at = [], 8
    while at < len(png):
        length, kind = struct.unpack_from(">I4s", png, at)
        if kind == b"IDAT":
            rows.append(png[at + 8 : at + 8 + length])
        at += length + 12
    return pdf.make_stream(
        b"".join(rows),
        Type=Name.XObject,
        Subtype=Name.Image,
        Width=width,
        Height=height,
        ColorSpace=Name.DeviceRGB,
        BitsPerComponent=8,
        Filter=Name.FlateDecode,
        DecodeParms=Dictionary(Predictor=15, Colors=3, Columns=width),
    )
