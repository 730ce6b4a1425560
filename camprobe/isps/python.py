"""The user's own ISP, as a Python function."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from camprobe.errors import InputError, describe
from camprobe.isps.base import BlackBoxIsp
from camprobe.raw.frame import RawInfo


@dataclass(frozen=True)
class PythonIsp(BlackBoxIsp):
    """`function(counts, info)` takes H×W uint16 and returns H×W×3 uint8 or uint16 RGB."""

    function: Callable[[NDArray[np.uint16], RawInfo], NDArray[np.uint8 | np.uint16]]
    name: str = "python"
    workers: int = 1

    @property
    def concurrency(self) -> int:
        return self.workers

    def develop_frame(self, counts: NDArray[np.uint16], info: RawInfo) -> NDArray[np.uint8 | np.uint16]:
        try:
            rgb = self.function(counts, info)
        except (Exception, SystemExit) as error:
            raise InputError(f"The ISP {self.name} raised {describe(error)}") from error
        shape = (*counts.shape, 3)
        if not isinstance(rgb, np.ndarray):
            found = type(rgb).__name__
        elif rgb.shape != shape or rgb.dtype not in (np.uint8, np.uint16):
            found = f"{rgb.dtype} of shape {rgb.shape}"
        else:
            return rgb.copy()  # The function may write its next frame into the same buffer.
        raise InputError(f"The ISP {self.name} returned {found}; expected uint8 or uint16 of shape {shape}.")
