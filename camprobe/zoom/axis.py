"""The settings that a zoom lens offers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    """
    Attributes:
        clean: The setting of the unattacked view.
        grid: The paper's settings, in order, without `clean`.
        fine: All settings within the grid's range, in order, without `clean`.
        depths: For each of `fine`, how far it zooms: up to 1 at the far end, and negative for zooming out.
    """

    clean: float
    grid: tuple[float, ...]
    fine: tuple[float, ...]
    depths: tuple[float, ...]


def steps(low: float, high: float, step: float) -> list[float]:
    """Return `low`, `low + step` and so on up to `high`, free of binary rounding."""
    return [round(low + index * step, 6) for index in range(int((high - low) / step + 1e-6) + 1)]


def factor_of(pixels: float, rho: float) -> float:
    """Our reading of Eq. 1: T = 1 + N / (10ρ), to one decimal with halves rounded up."""
    return int(10 + pixels / rho + 0.5 + 1e-9) / 10
