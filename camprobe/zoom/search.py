"""Our search over fine zoom steps. Like the paper's grid, it sees only the confidence in the label.

Along the zoom axis the label's log-odds behave like a random walk that drifts down (the model of Kushner's
1964 search). So between two settings tried they are a Brownian bridge, and each query can go where it most
raises the chance that the lowest confidence found is a misclassification.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, ndtr, ndtri

from camprobe.zoom.axis import Axis

# Maximum-likelihood fits to ResNet-50's curves on training photos, in log-odds over the whole axis.
_VOLATILITY = 3.4
_DRIFT, _DRIFT_PER_CLEAN_ODDS = 2.3, 0.46
_EVEN_CHANCE, _CHANCE_SPREAD = -1.3, 0.73  # of a misclassification, given the label's log-odds
_QUANTILES = ndtri((np.arange(256) + 0.5) / 256)


def search(
    axis: Axis, confidences: Mapping[float, float], *, queries: int = 10, least_gain: float = 0.01
) -> list[float]:
    """Stop after `queries`, or once the next would add less than `least_gain` to the chance of success."""
    tried = [setting for setting in confidences if setting != axis.clean]
    if len(tried) >= min(queries, len(axis.fine)):
        return []
    odds = {setting: logit(np.clip(confidence, 1e-7, 1 - 1e-7)) for setting, confidence in confidences.items()}
    mean, deviation = _forecast(axis, odds)
    so_far = _chance(min((odds[setting] for setting in tried), default=np.inf))
    gains = (_chance(mean[:, None] + deviation[:, None] * _QUANTILES) - so_far).clip(min=0).mean(1)
    gains[np.isin(axis.fine, tried)] = -1
    return [axis.fine[gains.argmax()]] if not tried or gains.max() >= least_gain else []


def _forecast(axis: Axis, odds: Mapping[float, float]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the mean and the deviation of the log-odds at every fine setting."""
    depths, depth_of = np.array(axis.depths), dict(zip(axis.fine, axis.depths, strict=True)) | {axis.clean: 0.0}
    known, values = np.array(sorted((depth_of[setting], value) for setting, value in odds.items())).T
    padded, place = np.r_[-1e9, known, 1e9], np.searchsorted(known, depths)
    before, after = depths - padded[place], padded[place + 1] - depths
    beyond = abs(depths - depths.clip(known[0], known[-1]))
    drift = max(_DRIFT + _DRIFT_PER_CLEAN_ODDS * odds[axis.clean], 0)
    return np.interp(depths, known, values) - drift * beyond, _VOLATILITY * np.sqrt(before * after / (before + after))


def _chance(odds: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return ndtr((_EVEN_CHANCE - odds) / _CHANCE_SPREAD)
