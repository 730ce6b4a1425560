"""What the outputs must say about a run besides its rows."""

from dataclasses import dataclass, field
from typing import Any

from camprobe.classes import Classes


@dataclass(frozen=True)
class Description:
    """
    Attributes:
        facts: Method, model, label source and the like, as they stand in `summary.json`.
        caption: Those facts as sentences, for the tables and figures.
        notices: What a reader must know before trusting the rates.
        published: The paper's table to print beside ours, if this run reproduces one.
    """

    name: str
    classes: Classes
    caption: str
    facts: dict[str, Any] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    training_seconds: float = 0.0
    published: str | None = None
