"""Work that needs a person: do all that can be done without them, then stop with one instruction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


class Waiting(Exception):
    """Each argument is something for the user to do. What waits is neither a success nor a failure."""

    def __str__(self) -> str:
        return " ".join(self.args)


@dataclass
class Postponed:
    """As a context, it raises at its end for all the steps that had to wait."""

    instructions: dict[str, None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.instructions)

    @contextmanager
    def step(self) -> Iterator[None]:
        try:
            yield
        except Waiting as waiting:
            self.instructions |= dict.fromkeys(waiting.args)

    def finish(self) -> None:
        if self:
            raise Waiting(*self.instructions)

    def __enter__(self) -> Postponed:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.finish()
