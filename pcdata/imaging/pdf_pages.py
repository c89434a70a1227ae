"""The pages of a scanner's PDF, each at the resolution at which it was scanned."""

import math
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pikepdf
import pypdfium2 as pdfium

from pcdata.imaging.formats import check_pages, check_size
from pcdata.imaging.frame import Frame
from pcdata.model.arrays import Image
from pcdata.model.errors import UnreadableFile

_ONE_CALLER = threading.RLock()  # PDFium is not safe in threads, even with different documents
_POINTS_PER_INCH = 72
_DPI_WITHOUT_A_SCAN = 400
_MIN_SCAN_SHARE = 0.01  # of the page; a smaller picture is a logo or a stamp
_MIN_PART_SHARE = 0.25  # of what the page's main picture covers; so is a smaller one beside it
# A copier's compact PDF has a coarse background, with finer parts on it.
_BACKGROUND_DPI, _FINEST_PART_DPI = 200, 610
_SMALL_SHARE = 1 / 16  # pictures that cover less never make the page finer than such a part

_Size = tuple[int, int]


def read_pages(path: Path, wanted: Collection[int] | None) -> Iterator[Frame]:
    """Render all pages, or those with the wanted numbers, counted from 1."""
    with _ONE_CALLER:
        document = _open(path)
        count = len(document)
    try:
        check_pages(count)
        masks = _mask_sizes(path)
        for number in range(1, count + 1):
            if wanted is None or number in wanted:
                with _ONE_CALLER, closing(document[number - 1]) as page:
                    pixels = _render(page, masks)
                yield Frame(number, pixels)
    finally:
        with _ONE_CALLER:
            document.close()


def _open(path: Path) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        if "password" in str(error).lower():
            raise UnreadableFile("The PDF has a password. Remove it.", "unsupported") from error
        raise


def _render(page: pdfium.PdfPage, masks: dict[_Size, _Size]) -> Image:
    width, height = page.get_size()
    scale = _scan_dpi(page, masks) / _POINTS_PER_INCH
    check_size(round(width * scale), round(height * scale))
    # PDFium rounds sizes up, and one pixel too many would resample the whole scan.
    scale -= 0.25 / max(width, height)
    with closing(page.render(scale=scale, rev_byteorder=True, draw_annots=False)) as bitmap:
        return np.array(bitmap.to_numpy()[..., :3])


def _scan_dpi(page: pdfium.PdfPage, masks: dict[_Size, _Size]) -> float:
    """The finest resolution that a fair part of the page has. A scan may come in many strips."""
    shares: dict[float, float] = {}
    for dpi, share in _pictures(page, masks):
        alike = next((known for known in shares if abs(known / dpi - 1) < 0.02), dpi)
        shares[alike] = shares.get(alike, 0) + share
    shares = {dpi: share for dpi, share in shares.items() if share >= _MIN_SCAN_SHARE}
    if not shares:
        return _DPI_WITHOUT_A_SCAN
    most = min(max(shares.values()), 1)
    scan = max(dpi for dpi, share in shares.items() if share >= _MIN_PART_SHARE * most)
    if scan < _BACKGROUND_DPI:
        return max(dpi for dpi in shares if dpi <= min(_FINEST_PART_DPI, 6.1 * scan))
    return scan if most >= _SMALL_SHARE else min(scan, _FINEST_PART_DPI)


def _pictures(page: pdfium.PdfPage, masks: dict[_Size, _Size]) -> Iterator[tuple[float, float]]:
    """Each picture's resolution in dpi, and the share of the page that it covers."""
    for picture in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
        matrix, holder = picture.get_matrix(), picture.container
        while holder is not None:
            matrix, holder = matrix.multiply(holder.get_matrix()), holder.container
        area = abs(matrix.a * matrix.d - matrix.b * matrix.c)
        width, height = masks.get(size := tuple(picture.get_px_size()), size)
        if area and width and height:
            across = width / math.hypot(matrix.a, matrix.b)
            down = height / math.hypot(matrix.c, matrix.d)
            yield _POINTS_PER_INCH * max(across, down), area / math.prod(page.get_size())


def _mask_sizes(path: Path) -> dict[_Size, _Size]:
    """For the size of each picture that has a finer mask, the mask's. PDFium does not tell it."""
    sizes: dict[_Size, _Size] = {}
    with suppress(pikepdf.PdfError, AttributeError, TypeError), pikepdf.open(path) as document:
        for picture in (each for each in document.objects if isinstance(each, pikepdf.Stream)):
            mask = picture.get("/SMask", picture.get("/Mask"))
            if isinstance(mask, pikepdf.Stream):
                own, fine = ((int(each.Width), int(each.Height)) for each in (picture, mask))
                sizes[own] = max(sizes.get(own, own), fine)
    return sizes
