"""Trained stages, kept under a key made of all that determines them."""

import copy
import io
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from camprobe.classifier import Classifier
from camprobe.errors import InputError
from camprobe.files import FORMAT, check_format, write_atomic
from experiments.world import World


@dataclass(frozen=True)
class Trained:
    """Weights, and what was measured of them on held-out data."""

    state_dict: dict[str, Tensor]
    report: dict[str, Any]

    def on(self, classifier: Classifier) -> Classifier:
        """Return a copy of the classifier from which these weights were fine-tuned, with them."""
        return copy.deepcopy(classifier).adopt(self.state_dict)

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        weights = {key: tensor.cpu() for key, tensor in self.state_dict.items()}
        torch.save({"format": FORMAT, "state_dict": weights, "report": self.report}, content)
        write_atomic(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> Trained:
        try:
            content = torch.load(path, "cpu", weights_only=True)
        except Exception as error:  # A damaged file fails in the zip or the pickle reader.
            raise InputError(
                f"{path} is missing or damaged ({type(error).__name__}). Delete it and run again."
            ) from error
        check_format(content, path)
        return cls(content["state_dict"], content["report"])


@dataclass
class Cache:
    """`seconds` adds up the time spent training."""

    folder: Path
    world: World
    seconds: float = 0.0

    def has(self, kind: str, key: str) -> bool:
        return self.world.once(self._entry(kind, key).exists)

    def obtain(self, kind: str, key: str, train: Callable[[Path], Trained]) -> Trained:
        """Return the entry, calling `train` with a work folder if there is none.

        Runs that start together train it once. An entry appears only when it is whole; the work folder
        outlives a kill, so the pairs recorded in it are not recorded again.
        """
        entry = self._entry(kind, key)
        with self.world.locked(entry.with_suffix(".lock"), f"training the same {kind}"):
            if not self.has(kind, key):
                started = time.perf_counter()
                trained = train(entry.with_suffix(".work"))
                self.world.once(lambda: trained.save(entry))
                self.seconds += time.perf_counter() - started
            self.world.once(lambda: shutil.rmtree(entry.with_suffix(".work"), ignore_errors=True))
        return Trained.load(entry)

    def keep(self, path: Path, obtain: Callable[[], Trained]) -> Trained:
        """A run keeps its own networks: it must resume, and its rows stay checkable, after the cache is emptied."""
        if not self.world.once(path.exists):
            trained = obtain()
            self.world.once(lambda: trained.save(path))
        return Trained.load(path)

    def _entry(self, kind: str, key: str) -> Path:
        return self.folder / f"{kind}-{key[:24]}.pt"
