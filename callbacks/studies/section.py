"""What an analysis adds to a run's outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from callbacks.tables import Table
from camprobe.cases import Verdict
from camprobe.store import RunStore

Verdicts = Mapping[str, Sequence[Verdict]]  # by victim, each in the manifest's order


@dataclass(frozen=True)
class Section:
    """
    Attributes:
        key: Where `summary` stands in `summary.json`.
        tables: By file name. The terminal shows the first.
        figures: Each with the words that say how to read it.
        headline: The numbers for W&B, by their path below `key`.
    """

    key: str
    sentence: str
    summary: dict[str, Any]
    tables: dict[str, Table]
    figures: dict[Path, str]
    headline: dict[str, float] = field(default_factory=dict)


Study = Callable[[RunStore, Verdicts], Section]
