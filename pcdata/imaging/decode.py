"""The one decoder: any picture file to upright sRGB pixels."""

from pathlib import Path

from pcdata.imaging.frames import read_frame
from pcdata.model.arrays import Image
from pcdata.model.errors import UnreadableFile


def read_image(path: str | Path) -> Image:
    """RGB uint8; of a scan or a video, the first page or frame. Raises UnreadableFile."""
    path = Path(path)
    try:
        return read_frame(path).upright()
    except UnreadableFile as error:
        problem = str(error)[0].lower() + str(error)[1:]
        raise UnreadableFile(f"{path.name} cannot be read: {problem}", error.reason) from error
