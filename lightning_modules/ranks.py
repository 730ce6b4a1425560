"""Stop all ranks together on bad input, with one message."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch.distributed

from camprobe.errors import InputError


@dataclass
class Failure:
    """A rank that left alone would hang the others or get them killed, so it keeps its error until all meet."""

    error: Exception | None = None

    @contextmanager
    def held(self, world_size: int) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            if world_size == 1:
                raise
            self.error = error

    def meet(self, world_size: int, local_rank: int, value: Any = None) -> list[Any]:
        """Return every rank's `value`. If any failed, each node's first rank raises that and the rest leave quietly."""
        if world_size == 1:
            return [value]
        outcomes: list[Any] = [None] * world_size
        torch.distributed.all_gather_object(outcomes, (self.error, value))
        for error, _ in outcomes:
            if error is not None:
                raise SystemExit(0) if local_rank else error
        return [value for _, value in outcomes]
