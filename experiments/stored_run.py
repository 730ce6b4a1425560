"""Open a finished run folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from callbacks.terminal import say
from camprobe.errors import InputError
from camprobe.files import read_json
from camprobe.store import MARKER, Records
from camprobe.zoom.store import ZoomStore
from experiments.config import Overrides, load_config
from experiments.run_folder import Marker
from experiments.schema import Config


@dataclass(frozen=True)
class StoredRun:
    """`overrides` say where an ISP's file or a checkpoint has moved to."""

    folder: Path
    summary: dict[str, Any]
    overrides: Overrides = ()

    @classmethod
    def open(cls, folder: Path, overrides: Overrides = ()) -> Self:
        Marker.load(folder)
        if not (folder / "summary.json").exists():
            raise InputError(f"{folder} holds a run that has not finished. The command that began it resumes it.")
        return cls(folder, read_json(folder / "summary.json"), overrides)

    @property
    def records(self) -> Records:
        return ZoomStore(self.folder) if "zoom" in self.summary else Records(self.folder)

    @cached_property
    def config(self) -> Config:
        return load_config(self.folder / "config.yaml", self.overrides)


def runs_in(folder: Path) -> list[Path]:
    """Return the folder itself, or the finished runs of a sweep or of a config's variants."""
    inside = sorted(marker.parent for marker in folder.glob(f"*/{MARKER}"))
    finished = [path for path in inside if (path / "summary.json").exists()]
    if (folder / "manifest.json").exists() or not finished:
        return [folder]
    for path in inside:
        if path not in finished:
            say(f"{path} has not finished, and is passed over.")
    return finished
