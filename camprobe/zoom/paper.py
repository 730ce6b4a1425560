"""Algorithm 1 of "Adversarial Zoom Lens", and its Adjust."""

from collections.abc import Callable, Mapping

from camprobe.zoom.axis import Axis

Strategy = Callable[[Axis, Mapping[float, float]], list[float]]
"""Given the label's confidence at the clean setting and at each one tried: those to try next, or none to stop.

The confidence is all that a search sees, and the setting with the lowest is the attack's answer.
"""


def grid(axis: Axis, confidences: Mapping[float, float], *, adjust: int = 0) -> list[float]:
    """Try every setting of the grid; then, as Adjust, so many finer ones on each side of the best."""
    if untried := [setting for setting in axis.grid if setting not in confidences]:
        return untried
    best = axis.fine.index(min(axis.grid, key=confidences.__getitem__))
    return [setting for setting in axis.fine[max(best - adjust, 0) : best + adjust + 1] if setting not in confidences]
