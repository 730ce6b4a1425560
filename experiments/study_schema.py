"""The config keys of the studies: smallest budgets, hardening and ISP trade-offs."""

import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from camprobe.choices import Hardened
from camprobe.errors import suggestion
from experiments.isp_schema import CommandIsp, Isp, PythonIsp
from experiments.values import Count, Fraction, Positive, Section

MOST_TUNINGS = 64
_NOT_TUNING = {"type", "workers", "timeout", "options", "function", "argv", "program", "input", "suffix", "check"}
_one_means_a_list = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class MinEpsilon(Section):
    low: Fraction | None = None
    tolerance: Annotated[float, Field(ge=0.001, le=1)] = 0.03
    guard: bool = True
    queries: Count = 50


class Hardening(Section):
    trainings: Annotated[list[Hardened], _one_means_a_list, Field(min_length=1)] = ["isp"]
    epsilon: Fraction = 80 / 65535
    rgb_epsilon: Fraction = 1 / 255
    attack_steps: Count = 1
    images: Annotated[Count, Field(ge=2)] = 10_000
    steps: Count = 1000
    batch_size: Count = 16
    learning_rate: Positive = 5e-5
    distillation: Annotated[float, Field(ge=0, le=1)] = 1.0
    temperature: Positive = 3.0
    unless_checkpoint: bool = False


class Tradeoff(Section):
    grid: Annotated[dict[str, Annotated[list[Any], _one_means_a_list, Field(min_length=1)]], Field(min_length=1)]
    combine: bool = False

    def tunings(self, name: str, base: Isp) -> dict[str, Isp]:
        """Return the ISP as it is and at each point of the grid. A point that equals an earlier one is left out."""
        sizes = list(map(len, self.grid.values()))
        if (count := math.prod(sizes) if self.combine else sum(sizes)) > MOST_TUNINGS:
            raise ValueError(f"tradeoff.grid: {count} tunings are more than the limit of {MOST_TUNINGS}")
        if self.combine:
            points = [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]
        else:
            points = [{key: value} for key, values in self.grid.items() for value in values]
        found = {name: base}
        for point in points:
            if (isp := _tuned(name, base, point)) not in found.values():
                label = ", ".join(
                    f"{key}={Path(value).name if key == 'profile' else value}" for key, value in point.items()
                )
                found[label if label not in found else f"{label} ({len(found)})"] = isp
        return found


def _tuned(name: str, base: Isp, point: dict[str, Any]) -> Isp:
    has_options = isinstance(base, PythonIsp | CommandIsp)
    known = list(base.options) if isinstance(base, CommandIsp) else sorted(type(base).model_fields.keys() - _NOT_TUNING)
    # A function's parameters are known only once its file is loaded.
    if not isinstance(base, PythonIsp) and (unknown := [key for key in point if key not in known]):
        hint = suggestion(unknown[0], known) or f" It has: {', '.join(known) or 'none'}"
        raise ValueError(
            f"tradeoff.grid.{unknown[0]}: the ISP {name} has no such {'option' if has_options else 'setting'}.{hint}"
        )
    settings = base.model_dump()
    try:
        return type(base).model_validate(
            settings | ({"options": settings["options"] | point} if has_options else point)
        )
    except ValidationError as error:
        raise ValueError(f"tradeoff.grid: {point} does not suit the ISP {name}: {error.errors()[0]['msg']}") from None
