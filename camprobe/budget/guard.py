"""The signs that a camera only looks robust because its gradients are poor (Carlini et al., 2019)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

Progress = Mapping[str, float]  # of each of the `Probes` on one image

_STALLED = 0.5  # an attack that gets further than this may have had nothing left to gain
_NOISE = 0.05  # in progress
_TOLERATED = 0.25  # the share of images that may fail a check by chance


def _best(progress: Progress) -> float:
    return max(progress["attack"], progress["more_steps"])


_FAILS: dict[str, Callable[[Progress], bool]] = {
    "more budget helps": lambda progress: _best(progress) < _STALLED and progress["attack"] <= progress["less_budget"],
    "more steps help": lambda progress: _best(progress) < _STALLED and _best(progress) <= progress["one_step"],
    "a large budget succeeds": lambda progress: progress["large_budget"] < 1,
    "transfer does no better": lambda progress: progress["transfer"] > _best(progress) + _NOISE,
    "a gradient-free search does no better": lambda progress: progress["gradient_free"] > _best(progress) + _NOISE,
    "noise does far worse": lambda progress: progress["noise"] >= _best(progress) / 2,
}
CHECKS = tuple(_FAILS)


@dataclass(frozen=True)
class Check:
    failures: int
    images: int
    passed: bool


def guard(images: Sequence[Progress]) -> dict[str, Check]:
    """Run every check on one camera's images. A large budget must succeed on all of them."""
    checks = {}
    for name, fails in _FAILS.items():
        failures, tolerated = sum(map(fails, images)), 0 if name == "a large budget succeeds" else _TOLERATED
        checks[name] = Check(failures, len(images), failures <= tolerated * len(images))
    return checks
