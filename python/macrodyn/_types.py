"""The type aliases that all modules share."""

import os
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Path = str | os.PathLike[str]
