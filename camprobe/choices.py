"""Choices and numbers that the library shares with a config, which is checked before PyTorch is imported."""

from dataclasses import dataclass
from typing import Literal

Cfa = Literal["RGGB", "BGGR", "GRBG", "GBRG"]
Packing = Literal["uint8", "uint16le", "uint16be", "mipi10", "mipi12"]
Input = Literal["dng", "original"]
Start = Literal["uniform", "zero"]
Schedule = Literal["constant", "decaying"]
Hardened = Literal["plain", "rgb", "isp"]
Crop = Literal["per_side", "total"]

MOST_PIXELS = 200_000_000  # of a RAW file
BITS: dict[Packing, int] = {"uint8": 8, "mipi10": 10, "mipi12": 12, "uint16le": 16, "uint16be": 16}
WHITE_BALANCE = 2.0, 1.0, 1.6  # of a typical sensor
COLOR_MATRIX = (1.6, -0.45, -0.15), (-0.25, 1.5, -0.25), (0.0, -0.5, 1.5)


@dataclass(frozen=True)
class Printed:
    """Algorithm 2's settings in "Adversarial Imaging Pipelines"."""

    step_size: float
    steps: int = 30
    start: Start = "uniform"
    schedule: Schedule = "constant"
    protection_weight: float = 1.0


PRINTED = {"isp": Printed(50 / 65535), "optics": Printed(0.005)}
