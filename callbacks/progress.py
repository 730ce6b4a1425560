"""One progress bar per stage."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from callbacks.terminal import console, say


class StageProgress(Callback):
    """Shows a bar in a terminal, and in a log file a line for each tenth of the first rank's way."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        columns = *Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn()
        self.progress = Progress(*columns, console=console, disable=not console.is_terminal)

    def _start(self, trainer: Trainer, total: float, unit: str) -> None:
        self.unit = unit
        self.task = self.progress.add_task(escape(self.stage), total=total)
        if trainer.is_global_zero:
            self.progress.start()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start(trainer, trainer.num_training_batches, "steps")

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start(trainer, trainer.datamodule.own_cases, "cases")  # type: ignore[attr-defined]

    def on_train_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self._advance(1)

    def on_test_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, *_: Any
    ) -> None:
        self._advance(len(batch.subjects))

    def _advance(self, count: int) -> None:
        self.progress.advance(self.task, count)
        task = self.progress.tasks[0]
        total, done = int(task.total or 1), int(task.completed)
        if not console.is_terminal and 10 * done // total > 10 * (done - count) // total:
            say(f"{self.stage}: {done}/{total} {self.unit}")

    def _stop(self, *args: Any, **kwargs: Any) -> None:
        if console.is_terminal:
            self.progress.stop()

    on_train_end = on_test_epoch_end = on_exception = _stop
