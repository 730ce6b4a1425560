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


@dataclass(frozen=True)
class Printed:
    """Algorithm 2's settings in "Adversarial Imaging Pipelines"."""

    step_size: float
    steps: int = 30
    start: Start = "uniform"
    schedule: Schedule = "constant"
    protection_weight: float = 1.0


PRINTED = {"isp": Printed(50 / 65535), "optics": Printed(0.005)}
