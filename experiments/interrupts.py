"""Ctrl-C and SIGTERM as an exception of our own, since Lightning would turn them into exit status 1 and 0."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


def _raise(number: int, frame: object) -> None:
    raise Interrupted(number)


@contextmanager
def raising_on_signals() -> Iterator[None]:
    before = {number: signal.signal(number, _raise) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
