"""The processes of one run. They are started once, before the first stage, and every stage uses them all."""

import inspect
import logging
import os
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment, SLURMEnvironment
from lightning_fabric.strategies import DDPStrategy
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only
from rich.markup import escape
from rich.progress import track

from callbacks.progress import StageProgress
from callbacks.terminal import console, say
from camprobe.errors import InputError, suggestion
from camprobe.waiting import Postponed
from experiments.heap import keep_freed_memory
from lightning_modules.ranks import Failure

# Each stage sets these itself, or would count the wrong cases with them.
_RESERVED = ("callbacks", "logger", "plugins", "strategy", "default_root_dir", "enable_checkpointing")
_RESERVED_PREFIXES = ("max_", "min_", "limit_", "val_check", "check_val", "fast_dev", "overfit", "barebones")
_PATIENCE = timedelta(days=7)  # a rank that finishes its share early waits for the slowest


class World:
    """`settings` are the config's `trainer` keys."""

    def __init__(self, settings: dict[str, Any]) -> None:
        check_trainer_keys(settings)
        _quieten_lightning()
        keep_freed_memory()
        self.settings = {"devices": 1, "num_nodes": 1, **settings}
        self.settings.pop("strategy", None)
        self.logger: Logger | None = None
        placement = {key: self.settings[key] for key in ("accelerator", "devices", "num_nodes") if key in self.settings}
        try:
            probe = Trainer(**self.settings, plugins=[LightningEnvironment()], logger=False, enable_checkpointing=False)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise InputError(f"trainer: {error}") from error
        self.size = probe.num_devices * probe.num_nodes
        strategy = DDPStrategy(timeout=_PATIENCE) if self.size > 1 else "auto"
        self._fabric = Fabric(**placement, strategy=strategy, plugins=self._environment())
        if self.size > 1:
            self._fabric.launch()
            if self._fabric.local_rank:
                threading.Thread(target=_die_with_parent, args=(os.getppid(),), daemon=True).start()
                # The first rank reports an interruption. Lightning would kill it if another exited with an error.
                for number in (signal.SIGINT, signal.SIGTERM):
                    signal.signal(number, lambda *_: os._exit(0))
        self.rank = self._fabric.global_rank
        self.device = self._fabric.device
        # Lightning reads SLURM_PROCID at import, and would silence every sweep agent but the first.
        rank_zero_only.rank = self.rank  # type: ignore[attr-defined]

    def _environment(self) -> list[Any]:
        if self.size == 1:
            return [LightningEnvironment()]
        if SLURMEnvironment.detect():
            return [SLURMEnvironment(auto_requeue=False)]  # a requeued job resumes from its run folder
        return []

    @contextmanager
    def trainer(self, stage: str, callbacks: Sequence[Callback] = (), **options: Any) -> Iterator[Trainer]:
        """Give a stage its Trainer, in an empty folder: under SLURM it would load any checkpoint there."""
        settings = {
            "log_every_n_steps": 10,
            "num_sanity_val_steps": 0,
            "enable_model_summary": False,
            **self.settings,
        }
        progress = [StageProgress(stage)] if settings.pop("enable_progress_bar", True) else []
        with tempfile.TemporaryDirectory() as root:
            yield Trainer(
                **settings,
                **options,
                strategy="ddp" if self.size > 1 else "auto",
                plugins=self._environment(),
                logger=self.logger or False,
                callbacks=[_KeepSigterm(), *progress, *callbacks],
                default_root_dir=root,
                enable_checkpointing=False,
                enable_progress_bar=False,
            )

    @contextmanager
    def together(self) -> Iterator[None]:
        """Run the block on every rank. Bad input on one stops them all."""
        failure = Failure()
        with failure.held(self.size):
            yield
        failure.meet(self.size, self._fabric.local_rank)

    def once[Result](self, work: Callable[[], Result]) -> Result:
        """Run `work` on the first rank alone, and give its result to all."""
        failure, result = Failure(), None
        with failure.held(self.size):
            result = work() if self.rank == 0 else None
        return failure.meet(self.size, self._fabric.local_rank, result)[0]

    def each[Item](self, items: Sequence[Item], work: Callable[[Item], object], stage: str) -> None:
        """Share `items` among the ranks, and return when all are done."""

        with self.together(), Postponed() as postponed:
            for item in self.track(items[self.rank :: self.size], stage):
                with postponed.step():
                    work(item)

    def track[Item](self, items: Iterable[Item], stage: str, total: int | None = None) -> Iterable[Item]:
        shown = self.rank == 0 and console.is_terminal and self.settings.get("enable_progress_bar", True)
        return track(items, escape(stage), total, console=console, transient=True) if shown else items

    @contextmanager
    def locked(self, path: Path, purpose: str) -> Iterator[None]:
        """Hold a file lock for the whole run of the block. The system frees it if the process dies."""
        with ExitStack() as held:

            def acquire() -> None:
                path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    held.enter_context(FileLock(path, timeout=0))
                except Timeout:
                    say(f"Waiting for another process that is {purpose}.")
                    held.enter_context(FileLock(path))

            self.once(acquire)
            yield


class _KeepSigterm(Callback):
    """Put our handler back. Lightning's exits with status 0, and starts a broadcast that other ranks never join."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def _restore(self, *args: Any, **kwargs: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler)

    on_train_start = on_test_start = _restore


def check_trainer_keys(settings: dict[str, Any]) -> None:
    known = [key for key in inspect.signature(Trainer.__init__).parameters if key != "self"]
    for key, value in settings.items():
        if key not in known:
            raise InputError(f"trainer.{key}: unknown key.{suggestion(key, known)}")
        if (key in _RESERVED or key.startswith(_RESERVED_PREFIXES)) and not (
            key == "strategy" and value in ("auto", "ddp")
        ):
            raise InputError(
                f"trainer.{key} is set by each stage. See data.limit, proxy.steps and classifier.training."
            )
    if str(settings.get("precision", 32)) not in ("32", "32-true", "16", "16-mixed", "bf16", "bf16-mixed"):
        raise InputError("trainer.precision: the judge needs fp32 weights. Use 32, 16-mixed or bf16-mixed.")


def _quieten_lightning() -> None:
    """Each stage's Trainer would repeat its banner, and advice that does not apply here."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for advice in ("many workers", "in eval mode", "sync_dist=True", "the logging interval", "LeafSpec"):
        warnings.filterwarnings("ignore", f"(?s).*{advice}")


def _die_with_parent(parent: int) -> None:
    """A rank that outlived a killed run would write into the folder beside the resumed one."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
