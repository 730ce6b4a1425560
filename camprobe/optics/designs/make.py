"""Trace the shipped lenses again: `python -m camprobe.optics.designs.make`, with the `lenses` extra installed.

The prescriptions are optiland's samples, scaled to a frame of 224×224 pixels of 5.86 µm, the pitch of the
paper's sensor.
"""

import math
from typing import Any

from camprobe.optics.lens import DESIGNS
from camprobe.optics.tracing import scale_to, trace

IMAGE_RADIUS = 112 * math.sqrt(2) * 5.86e-3  # mm


def designs() -> dict[str, Any]:
    from optiland.samples.objectives import CookeTriplet, DoubleGauss

    optics = {"cooke_triplet": CookeTriplet(), "double_gauss": DoubleGauss()}
    for optic in optics.values():
        scale_to(optic, IMAGE_RADIUS)
    return optics


if __name__ == "__main__":
    for name, optic in designs().items():
        trace(optic).save(DESIGNS / f"{name}.npz")
