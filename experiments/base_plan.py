"""What the plans of all kinds of run share: a config, and keys for what decides the results."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from camprobe.hashing import digest
from experiments.schema import Config

# Raise this when a change to the code changes results: old cache entries and half-done runs then stay unused.
_RECIPE = 2
# These `trainer` keys, shown with their defaults, change numbers; the others only where and how fast.
_NUMERICAL = {"precision": 32, "gradient_clip_val": None, "gradient_clip_algorithm": None, "accumulate_grad_batches": 1}


@dataclass(frozen=True)
class BasePlan(ABC):
    config: Config

    def key(self, *parts: object) -> str:
        """Hash `parts` with what every stage depends on."""
        numerical = {key: self.config.trainer.get(key, default) for key, default in _NUMERICAL.items()}
        numerical["precision"] = str(numerical["precision"]).partition("-")[0]
        sensor, dumps = self.config.sensor.model_dump(), self.config.data.raw
        return digest(
            _RECIPE, self.config.seed, sensor | ((dumps and {"dumps": dumps.model_dump()}) or {}), numerical, *parts
        )

    @cached_property
    def identity(self) -> dict[str, str]:
        """What decides the results, part by part, so that a message can say which part differs."""
        return {"seed, sensor, precision or camprobe's methods": self.key(), **self.parts()}

    @abstractmethod
    def parts(self) -> dict[str, str]: ...

    def resolved(self) -> dict[str, Any]:
        """Return the dotted config keys whose values the plan filled in."""
        return {}
