"""The pages of a scanner's PDF, each at the resolution at which it was scanned."""

import math
import threading
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium

from pcdata.imaging.formats import check_pages, check_size, is_whole, truncated
from pcdata.imaging.frame import Frame
from pcdata.model.errors import UnreadableFile

_ONE_CALLER = threading.RLock()  # PDFium is not safe in threads, even with different documents
_POINTS_PER_INCH = 72
_DPI_WITHOUT_A_SCAN = 400
_MIN_SCAN_SHARE = 0.01  # of the page; a smaller picture is a logo or a stamp


def read_pages(path: Path, wanted: Collection[int] | None) -> Iterator[Frame]:
    with _ONE_CALLER:
        document = _open(path)
        count = len(document)
    try:
        check_pages(count)
        for number in range(1, count + 1):
            if wanted is None or number in wanted:
                with _ONE_CALLER, closing(document[number - 1]) as page:
                    pixels = _render(page)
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
        if not is_whole(path):
            raise truncated() from error
        raise


def _render(page: pdfium.PdfPage) -> np.ndarray:
    width, height = page.get_size()
    scale = _pixels_per_point(page, width * height)
    check_size(round(width * scale), round(height * scale))
    # PDFium rounds sizes up, and one pixel too many would resample the whole scan.
    scale -= 0.25 / max(width, height)
    with closing(page.render(scale=scale, rev_byteorder=True, draw_annots=False)) as bitmap:
        return np.array(bitmap.to_numpy()[..., :3])


def _pixels_per_point(page: pdfium.PdfPage, page_area: float) -> float:
    scales = []
    for picture in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
        matrix, holder = picture.get_matrix(), picture.container
        while holder is not None:
            matrix, holder = matrix.multiply(holder.get_matrix()), holder.container
        area = abs(matrix.a * matrix.d - matrix.b * matrix.c)
        if area >= _MIN_SCAN_SHARE * page_area:
            scales.append(math.sqrt(math.prod(picture.get_px_size()) / area))
    return max(scales, default=_DPI_WITHOUT_A_SCAN / _POINTS_PER_INCH)
