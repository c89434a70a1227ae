"""The one decoder: any picture file to upright sRGB pixels."""

from pathlib import Path

import cv2

from pcdata.model.arrays import Image
from pcdata.model.errors import UnreadableFile


def read_image(path: Path) -> Image:
    image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if image is None:
        raise UnreadableFile(f"{path.name} is not a picture.")
    return image
