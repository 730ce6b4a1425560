"""What the commands need from each kind of experiment. A kind's code is imported only when it runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from camprobe.cases import Verdict
from experiments.run_folder import Marker
from experiments.schema import Config
from experiments.stored_run import StoredRun
from experiments.world import World
from lightning_modules.metrics import RateSet

_MODULES = {"isp": "experiments.stages", "optics": "experiments.stages", "zoom": "experiments.zoom.stages"}


@dataclass(frozen=True)
class Kind:
    """
    Attributes:
        plan: Checks all the input that can be checked before the run folder is touched, and returns a `BasePlan`.
        run_stages: Runs or resumes that plan in a claimed folder.
        rate_table: The metrics that a run logs.
        rescore: Judges a finished run's saved examples again; yields a message for a case that cannot be.
    """

    plan: Callable[[Config], Any]
    run_stages: Callable[[Any, Path, Marker, World], None]
    rate_table: Callable[[Config], RateSet]
    rescore: Callable[[StoredRun], Iterator[Verdict | str]]


def kind_of(config: Config) -> Kind:
    return import_module(_MODULES[config.kind]).KIND
