"""What a real rig's screen shows around the picture, and what a capture of that tells.

Markers in the corners locate the screen. A row of cells above the picture and one below it carry a number,
so a stale or torn frame shows. Grey and black and white patches on both sides show the exposure.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

Rgb = NDArray[np.uint8]
_Box = tuple[int, int, int, int]  # left, top, right, bottom
_BITS = 8
CODES = 2**_BITS
_MARKERS = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
_GREY = 128


@dataclass(frozen=True)
class Decoded:
    """`code` is missing while the cells are neither black nor white, or the two rows differ."""

    code: int | None
    grey: NDArray[np.float64]
    picture: Rgb


@dataclass(frozen=True)
class Pattern:
    """For a `screen` and a `picture` of so many pixels, height first."""

    screen: tuple[int, int]
    picture: tuple[int, int]

    def draw(self, rgb: Rgb, code: int) -> Rgb:
        canvas = np.full((*self.screen, 3), _GREY, np.uint8)
        left, top, right, bottom = self._frame
        canvas[top:bottom, left:right] = cv2.resize(rgb, (right - left, bottom - top), interpolation=cv2.INTER_CUBIC)
        for number, box in enumerate(self._markers):
            _part(canvas, box, -0.2)[:] = 255
            _part(canvas, box)[:] = _MARKERS.generateImageMarker(number, box[2] - box[0])[..., None]
        for bit, cells in enumerate(self._cells):
            for cell in cells:
                _part(canvas, cell)[:] = 255 * (code >> bit & 1)
        for side in self._patches:
            for level, patch in zip((0, _GREY, 255), side, strict=True):
                _part(canvas, patch)[:] = level
        return canvas

    def locate(self, capture: Rgb) -> NDArray[np.float64] | None:
        """Return the homography from the screen's pixels to the capture's, if all four markers are seen."""
        settings = cv2.aruco.DetectorParameters()
        settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        settings.adaptiveThreshWinSizeMax, settings.adaptiveThreshWinSizeStep = 63, 20  # for soft lenses
        settings.errorCorrectionRate = 1
        corners, numbers, _ = cv2.aruco.ArucoDetector(_MARKERS, settings).detectMarkers(capture)
        found = dict(zip([] if numbers is None else numbers.ravel().tolist(), corners, strict=True))
        if not found.keys() >= {0, 1, 2, 3}:
            return None
        on_screen = np.array([[(a, b), (c, b), (c, d), (a, d)] for a, b, c, d in self._markers]) - 0.5
        seen = np.array([found[number] for number in range(4)])
        return np.asarray(cv2.findHomography(on_screen.reshape(-1, 2), seen.reshape(-1, 2))[0], np.float64)

    def moved(self, first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
        """Return how far the picture's corners differ between two homographies, in the picture's pixels."""
        left, top, right, bottom = self._frame
        corners = np.array([[(x, y) for x in (left, right) for y in (top, bottom)]], float)
        shifts = cv2.perspectiveTransform(corners, np.linalg.inv(first) @ second) - corners
        return float(np.hypot(*shifts[0].T).max()) * self.picture[1] / (right - left)

    def read(self, capture: Rgb, homography: NDArray[np.float64]) -> Decoded:
        """Only perspective is undone. The lens's distortion stays, since that is part of the camera."""
        scale = np.sqrt(abs(np.linalg.det(homography[:2, :2] / homography[2, 2])))
        if scale > 1.5:  # more camera pixels than screen pixels: average them, do not skip them
            capture = np.asarray(cv2.GaussianBlur(capture, (0, 0), 0.4 * scale), np.uint8)
        flat = cv2.warpPerspective(capture, homography, self.screen[::-1], flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
        black, grey, white = np.mean(
            [[_part(flat, box, 0.3).mean((0, 1)) for box in side] for side in self._patches], 0
        )
        levels = np.array([[_part(flat, cell, 0.3).mean() for cell in cells] for cells in self._cells])
        levels = (levels - black.mean()) / max(white.mean() - black.mean(), 1)
        bits = levels > 0.5
        clear = (abs(levels - 0.5) > 0.2).all() and (bits[:, 0] == bits[:, 1]).all()
        picture = cv2.resize(_part(flat, self._frame), self.picture[::-1], interpolation=cv2.INTER_AREA)
        return Decoded(int(bits[:, 0] @ 2 ** np.arange(_BITS)) if clear else None, grey, np.asarray(picture, np.uint8))

    @cached_property
    def _unit(self) -> int:
        return min(self.screen) // 10

    @cached_property
    def _frame(self) -> _Box:
        scale = min((side - 3.6 * self._unit) / length for side, length in zip(self.screen, self.picture, strict=True))
        height, width = (int(scale * length) for length in self.picture)
        left, top = (self.screen[1] - width) // 2, (self.screen[0] - height) // 2
        return left, top, left + width, top + height

    @cached_property
    def _bands(self) -> tuple[list[int], list[int]]:
        """Where the border's squares start: left and right of the picture, and above and below it."""
        (left, top, right, bottom), gap = self._frame, self._unit // 3
        return [left - gap - self._unit, right + gap], [top - gap - self._unit, bottom + gap]

    @cached_property
    def _markers(self) -> list[_Box]:
        return [(x, y, x + self._unit, y + self._unit) for y in self._bands[1] for x in self._bands[0]]

    @cached_property
    def _cells(self) -> list[list[_Box]]:
        edges = np.linspace(self._frame[0], self._frame[2], _BITS + 1).astype(int)
        return [[(edges[bit], y, edges[bit + 1], y + self._unit) for y in self._bands[1]] for bit in range(_BITS)]

    @cached_property
    def _patches(self) -> list[list[_Box]]:
        edges = np.linspace(self._frame[1], self._frame[3], 4).astype(int)
        return [[(x, edges[row], x + self._unit, edges[row + 1]) for row in range(3)] for x in self._bands[0]]


def _part(image: NDArray, box: _Box, inset: float = 0) -> NDArray:
    """Return a view of `box`, less that share of each side."""
    left, top, right, bottom = box
    across, down = round(inset * (right - left)), round(inset * (bottom - top))
    return image[top + down : bottom - down, left + across : right - across]
