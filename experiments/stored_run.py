"""Open a finished run folder, and rebuild its cameras from what it holds."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from callbacks.terminal import say
from camprobe.camera import Camera
from camprobe.classifier import load_classifier
from camprobe.errors import InputError
from camprobe.files import read_json
from camprobe.store import MARKER, RunStore
from experiments.cache import Trained
from experiments.config import Overrides, load_config
from experiments.finetune import checkpoint_path, groups, with_weights
from experiments.parts import build_isp
from experiments.proxies import load_proxy, proxy_path
from experiments.run_folder import Marker
from experiments.schema import Config


@dataclass(frozen=True)
class StoredRun:
    """`overrides` say where an ISP's file or a checkpoint has moved to."""

    store: RunStore
    summary: dict[str, Any]
    overrides: Overrides = ()

    @classmethod
    def open(cls, folder: Path, overrides: Overrides = ()) -> Self:
        Marker.load(folder)
        if not (folder / "summary.json").exists():
            raise InputError(f"{folder} holds a run that has not finished. The command that began it resumes it.")
        return cls(RunStore(folder), read_json(folder / "summary.json"), overrides)

    @cached_property
    def config(self) -> Config:
        return load_config(self.store.folder / "config.yaml", self.overrides)

    def cameras(self) -> dict[str, Camera]:
        config, folder = self.config, self.store.folder
        start = load_classifier(config.classifier.model, config.classifier.checkpoint, config.classifier.classes)
        cameras = {name: Camera(name, build_isp(name, isp), start) for name, isp in config.isps.items()}
        for names in groups(config):
            tuned = with_weights(start, Trained.load(checkpoint_path(folder, names)))
            cameras |= {name: replace(cameras[name], classifier=tuned) for name in names}
        for name in self.summary["proxies"]:
            trained = Trained.load(proxy_path(folder, name, config.proxy.kind))
            cameras[name] = replace(cameras[name], proxy=load_proxy(trained, config.proxy.width))
        return cameras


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
