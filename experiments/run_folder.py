"""Claim an output folder for one experiment."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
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
    "transfer.csv",
    "summary.json",
    "report.html",
    "classifiers",
    "direct",
    "examples",
    "figures",
    "proxies",
    "records",
    "tables",
)
_BEFORE_THE_FIRST_CASE = (
    "manifest.json",
    "records/clean/*",
    "records/quality.json",
    "records/*/*.memory.safetensors",
    "direct/*/manifest.json",
    "direct/*/*/clean/*",
    "examples/clean/*.dng",
    "examples/clean/*.png",
    "proxies/*.global.pt",
    "proxies/*.local.pt",
    "classifiers/*.tuned.pt",
    "config.yaml",
)
_LIBRARIES = (
    "camprobe",
    "torch",
    "pytorch-lightning",
    "torchmetrics",
    "timm",
    "segmentation-models-pytorch",
    "kornia",
    "wandb",
    "rawpy",
    "opencv-python-headless",
)


@dataclass(frozen=True)
class Marker:
    """What a run folder says about itself. `versions` are the first sitting's; `training_seconds` adds up all."""

    identity: dict[str, str]
    wandb_id: str
    versions: dict[str, str]
    training_seconds: float = 0.0

    def save(self, folder: Path) -> None:
        write_json(folder / MARKER, vars(self))

    def add_training(self, seconds: float, folder: Path, world: World) -> Marker:
        marker = replace(self, training_seconds=self.training_seconds + seconds)
        world.once(lambda: marker.save(folder))
        return marker

    @classmethod
    def load(cls, folder: Path) -> Marker:
        if not (folder / MARKER).is_file():
            raise InputError(f"{folder} is not a camprobe run folder: it has no {MARKER}.")
        return cls(**read_json(folder / MARKER))


def choose_folder(config: Config, identity: dict[str, str]) -> Path:
    """Under a W&B agent every trial gets the same `output_dir`, so each takes a folder inside it."""
    folder_name = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', config.name)}-{digest(identity)[:10]}"
    if config.output_dir is None:
        return Path("runs", folder_name).absolute()
    return config.output_dir / folder_name if os.environ.get("WANDB_SWEEP_ID") else config.output_dir


@contextmanager
def claimed(folder: Path, config: Config, identity: dict[str, str], world: World) -> Iterator[Marker]:
    """Hold `folder` for this run; a second process on it waits, then finds the work done."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"output_dir: {folder} is a file.")
    world.once(lambda: _check(folder, identity))
    with world.locked(folder / ".lock", f"using {folder}"):
        marker = world.once(lambda: _claim(folder, config, identity))
        try:
            yield marker
        except InputError:
            if (
                world.rank == 0
                and not any(folder.rglob("*.attack.json"))
                and not any(folder.glob("captures/*/exposure.json"))
                and not (folder / "lab").exists()
            ):
                _give_up(folder)
            raise


def _check(folder: Path, identity: dict[str, str]) -> Marker | None:
    """Return the marker if the folder holds this experiment, and nothing if it is free."""
    if not (folder / MARKER).exists():
        if clashes := [name for name in _OURS if (folder / name).exists()]:
            raise InputError(f"output_dir: {folder} is not a run folder, and its {clashes[0]} would be overwritten.")
        return None
    marker = Marker.load(folder)
    if marker.identity != identity:
        parts = ", ".join(part for part, value in identity.items() if marker.identity.get(part) != value)
        raise InputError(
            f"output_dir: {folder} holds another experiment (it differs in: {parts or 'kind of run'}). Choose another."
        )
    return marker


def _claim(folder: Path, config: Config, identity: dict[str, str]) -> Marker:
    marker = _check(folder, identity)
    if marker is None:
        marker = Marker(identity, uuid.uuid4().hex[:12], {library: version(library) for library in _LIBRARIES})
        marker.save(folder)
    for pattern in ("", *(f"{name}/**/" for name in _OURS)):
        for partial in folder.glob(f"{pattern}.*{PARTIAL_SUFFIX}"):
            partial.unlink()
    write_atomic(folder / "config.yaml", to_yaml(config.model_copy(update={"output_dir": folder})))
    return marker


def _give_up(folder: Path) -> None:
    """Free a folder whose run met bad input before its first case, so that the mended command can have it."""
    for pattern in _BEFORE_THE_FIRST_CASE:
        for path in folder.glob(pattern):
            path.unlink()
    for pattern in ("direct/*/*/clean", "direct/*/*", "direct/*", "records/*", "examples/clean", *_OURS):
        for path in list(folder.glob(pattern)):
            with suppress(OSError):  # It holds something of the user's.
                path.rmdir()
    (folder / MARKER).unlink()
