"""One camera in front of the screen: show a picture, and return a capture of it that can be trusted."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from camprobe.errors import InputError
from camprobe.files import read_json, write_atomic, write_json
from camprobe.optics.devices import Grabber
from camprobe.optics.pattern import CODES, Decoded, Pattern, Rgb
from camprobe.photos import encode_png

_STILL = 1.0  # levels of 255 by which the picture's coarse structure may change between two frames
_MOST_MOVEMENT = 1.0  # pixels of the picture


@dataclass
class Sitting:
    """
    Attributes:
        folder: Keeps the exposure of the first sitting, and the last frame of a capture that failed.
        settle: Seconds to wait after showing a picture.
        timeout: Seconds for which bad frames are passed over.
        drift: The share by which the grey patches may differ from the first sitting's, in each colour.
    """

    pattern: Pattern
    show: Callable[[Rgb], None]
    camera: Grabber
    folder: Path
    settle: float = 0.1
    timeout: float = 30
    drift: float = 0.03
    _code: int = field(default_factory=lambda: time.time_ns() // 1000 % CODES)
    _homography: NDArray[np.float64] | None = None

    def capture(self, rgb: Rgb) -> Rgb:
        """Take frames until two in a row show this picture's number and agree, at the right exposure."""
        self._code = (self._code + 171) % CODES  # most cells change, so a display in between shows it
        self.show(self.pattern.draw(rgb, self._code))
        time.sleep(self.settle)
        deadline, previous = time.monotonic() + self.timeout, None
        while True:
            frame = self.camera.grab()
            reading, problem = self._read(frame)
            if reading and previous and _coarse_change(previous.picture, reading.picture) <= _STILL:
                problem = self._exposure_problem(reading)
                if not problem:
                    return reading.picture
            first_good, previous = reading and not previous and problem is None, reading
            if time.monotonic() > deadline and not (first_good and time.monotonic() < deadline + self.timeout):
                write_atomic(path := self.folder / "last-frame.png", encode_png(Image.fromarray(frame)))
                raise InputError(
                    f"The camera {problem or 'sees a picture that does not settle'}. Its last frame is {path}."
                )

    def _read(self, frame: Rgb) -> tuple[Decoded | None, str | None]:
        located = self.pattern.locate(frame)
        if located is None:
            return None, "does not see the pattern. All four corner markers must be in view and in focus"
        # The first homography stays while the camera does, since finding it again would add jitter.
        if self._homography is None or self.pattern.moved(self._homography, located) > _MOST_MOVEMENT:
            self._homography = located
        reading = self.pattern.read(frame, self._homography)
        if reading.code != self._code:
            return None, f"still gives stale frames after {self.timeout:g} s"
        return reading, None

    def _exposure_problem(self, reading: Decoded) -> str | None:
        path = self.folder / "exposure.json"
        if not path.exists():
            if not 20 < reading.grey.mean() < 235:
                return f"sees mid-grey as {reading.grey.mean():.0f} of 255. Correct its exposure"
            write_json(path, {"grey": reading.grey.tolist()})
        change = reading.grey / np.maximum(read_json(path)["grey"], 1) - 1
        worst = change[abs(change).argmax()]
        if abs(worst) <= self.drift:
            return None
        return (
            f"has drifted in exposure by {worst:+.0%} since its first capture. Turn off automatic exposure and white "
            "balance, and restore the light and the aperture"
        )


def _coarse_change(first: Rgb, second: Rgb) -> float:
    """Averaging over blocks leaves a fading picture visible and removes the noise."""
    blocks = [np.asarray(Image.fromarray(rgb).resize((16, 16), Image.Resampling.BOX), float) for rgb in (first, second)]
    return float(abs(blocks[0] - blocks[1]).mean())
