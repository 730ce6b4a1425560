"""The ISPs of a run that are reached by round trip."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from camprobe.errors import InputError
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
        instructions = [*filter(None, (isp.instruction() for isp in isps.values())), *waiting.args]
        if any(isp.faults for isp in isps.values()):
            raise InputError(" ".join(instructions)) from None
        raise Waiting(*instructions) from None
    for isp in isps.values() if live else ():
        isp.instruction()
