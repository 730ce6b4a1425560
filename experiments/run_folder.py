"""Claim an output folder for one experiment."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from camprobe.errors import InputError
from camprobe.files import PARTIAL_SUFFIX, read_json, write_atomic, write_json
from camprobe.hashing import digest
from camprobe.store import MARKER
from experiments.config import to_yaml
from experiments.schema import Config
from experiments.world import World

_OURS = (
    "config.yaml",
    "manifest.json",
    "results.csv",
    "summary.json",
    "report.html",
    "classifiers",
    "examples",
    "figures",
    "proxies",
    "records",
    "tables",
)


@dataclass(frozen=True)
class Marker:
    """What a run folder says about itself. `training_seconds` adds up over every sitting."""

    identity: dict[str, str]
    wandb_id: str
    training_seconds: float = 0.0

    def save(self, folder: Path) -> None:
        write_json(folder / MARKER, vars(self))

    @classmethod
    def load(cls, folder: Path) -> "Marker":
        if not (folder / MARKER).is_file():
            raise InputError(f"{folder} is not a camprobe run folder: it has no {MARKER}.")
        return cls(**read_json(folder / MARKER))


def choose_folder(config: Config, identity: dict[str, str]) -> Path:
    """Under a W&B agent every trial gets the same `output_dir`, so each takes a folder inside it."""
    own = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', config.name)}-{digest(identity)[:10]}"
    if config.output_dir is None:
        return Path("runs", own).absolute()
    return config.output_dir / own if os.environ.get("WANDB_SWEEP_ID") else config.output_dir


@contextmanager
def claimed(folder: Path, config: Config, identity: dict[str, str], world: World) -> Iterator[Marker]:
    """Hold `folder` for this run; a second process on it waits, then finds the work done."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"output_dir: {folder} is a file.")
    world.once(lambda: _check(folder, identity))
    with world.locked(folder / ".lock", f"using {folder}"):
        yield world.once(lambda: _claim(folder, config, identity))


def _check(folder: Path, identity: dict[str, str]) -> Marker | None:
    """Return the marker if the folder holds this experiment, and nothing if it is free."""
    if not (folder / MARKER).exists():
        if clashes := [name for name in _OURS if (folder / name).exists()]:
            raise InputError(f"output_dir: {folder} is not a run folder, and its {clashes[0]} would be overwritten.")
        return None
    marker = Marker.load(folder)
    if marker.identity == identity:
        return marker
    if (folder / "manifest.json").exists() or any(folder.glob("*/manifest.json")):
        parts = ", ".join(part for part, own in identity.items() if marker.identity.get(part) != own)
        raise InputError(
            f"output_dir: {folder} holds another experiment (it differs in: {parts or 'kind of run'}). Choose another."
        )
    return None  # A start that stopped before it had any result, most likely on bad input.


def _claim(folder: Path, config: Config, identity: dict[str, str]) -> Marker:
    marker = _check(folder, identity)
    if marker is None:
        for leftover in ("classifiers", "proxies", "records/clean", "examples/clean"):
            shutil.rmtree(folder / leftover, ignore_errors=True)
        marker = Marker(identity, uuid.uuid4().hex[:12])
        marker.save(folder)
    for name in _OURS:
        for partial in (folder / name).rglob(f".*{PARTIAL_SUFFIX}"):
            partial.unlink()
    write_atomic(folder / "config.yaml", to_yaml(config.model_copy(update={"output_dir": folder})))
    return marker
