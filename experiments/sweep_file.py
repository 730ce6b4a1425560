"""The trials of a W&B grid or random sweep file."""

import math
import random
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from camprobe.errors import InputError
from experiments.config import first_problem, parse_value, read_yaml
from experiments.values import Count, Section

MAX_TRIALS = 10_000


class Parameter(Section):
    value: Any = None
    values: list[Any] | None = Field(None, min_length=1)
    probabilities: list[float] | None = None
    distribution: Literal["constant", "categorical", "int_uniform", "uniform", "log_uniform_values"] | None = None
    min: int | float | None = None
    max: int | float | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.probabilities and len(self.probabilities) != len(self.values or ()):
            raise ValueError("probabilities needs one entry for each of the values")
        if self.values or "value" in self.model_fields_set:
            return self
        if self.min is None or self.max is None or self.min > self.max:
            raise ValueError("give a value, values, or a min that is no larger than a max")
        if self.distribution == "log_uniform_values" and self.min <= 0:
            raise ValueError("log_uniform_values needs a min above 0")
        return self

    def choices(self) -> list[Any] | range | None:
        """Return what a grid would visit; nothing for a continuous range."""
        if self.min is None or self.max is None:
            return self.values or [self.value]
        whole = isinstance(self.min, int) and isinstance(self.max, int)
        if self.distribution == "int_uniform" or (whole and self.distribution is None):
            return range(int(self.min), int(self.max) + 1)
        return None

    def draw(self, source: random.Random) -> Any:
        if choices := self.choices():
            return source.choices(choices, self.probabilities)[0]
        assert self.min is not None and self.max is not None
        if self.distribution == "log_uniform_values":
            return math.exp(source.uniform(math.log(self.min), math.log(self.max)))
        return source.uniform(self.min, self.max)


class Metric(BaseModel):
    name: str = "targeted_success_rate"


class SweepFile(BaseModel):
    """The keys that matter without a server. W&B's others are passed over."""

    method: Literal["grid", "random", "bayes"]
    parameters: dict[str, Parameter] = Field(min_length=1)
    metric: Metric = Metric()
    run_cap: Count | None = None
    command: list[Any] = []

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(read_yaml(path))
        except ValidationError as error:
            raise InputError(f"{path}: {first_problem(error)}") from None

    def fixed(self) -> list[tuple[str, Any]]:
        """Return the `--key=value` overrides in `command`, which an agent would give to every trial."""
        words = (str(word)[2:].partition("=") for word in self.command if str(word).startswith("--"))
        return [(key, parse_value(key, text)) for key, equals, text in words if equals and key != "config"]

    def trials(self, seed: int) -> list[dict[str, Any]]:
        if self.method == "bayes":
            raise InputError("method: a Bayesian sweep needs W&B's server (wandb sweep). --sweep runs grid and random.")
        if self.method == "random":
            if self.run_cap is None or self.run_cap > MAX_TRIALS:
                raise InputError(f"run_cap: a random sweep needs its number of trials, at most {MAX_TRIALS:,}.")
            source = random.Random(seed)
            return [
                {key: parameter.draw(source) for key, parameter in self.parameters.items()} for _ in range(self.run_cap)
            ]
        axes = []
        for key, parameter in self.parameters.items():
            if (choices := parameter.choices()) is None:
                raise InputError(f"parameters.{key}: a grid needs values, not a continuous range.")
            axes.append(choices)
        if math.prod(map(len, axes)) > MAX_TRIALS:
            raise InputError(f"parameters: the grid has more than the limit of {MAX_TRIALS:,} trials.")
        return [dict(zip(self.parameters, point, strict=True)) for point in product(*axes)][: self.run_cap]
