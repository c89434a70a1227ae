"""Names for arrays. Points are (x, y), and (0, 0) is the centre of the first pixel."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[Any]  # uint8, (height, width, 3) in RGB order or (height, width) grey
Points: TypeAlias = NDArray[Any]  # float, (n, 2)
Homography: TypeAlias = NDArray[Any]  # float64, (3, 3)
