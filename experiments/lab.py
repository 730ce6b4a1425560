"""The ISPs of a run that are reached by round trip."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from camprobe.files import safe_name
from camprobe.isps.round_trip import RoundTripIsp
from camprobe.waiting import Waiting
from experiments.schema import Config


@contextmanager
def lab(config: Config, folder: Path, *, live: bool = True) -> Iterator[dict[str, RoundTripIsp]]:
    """If the block must wait for them, the instruction says what to do with each."""
    isps = {
        name: RoundTripIsp(name, folder / "lab" / safe_name(name), isp.input, isp.check, live)
        for name, isp in config.lab_isps.items()
    }
    try:
        yield isps
    except Waiting as waiting:
        raise Waiting(*filter(None, (isp.instruction() for isp in isps.values())), *waiting.args) from None
