"""The W&B run: online when logged in, otherwise offline, and never a prompt."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import wandb
from pytorch_lightning.loggers import WandbLogger
from pytorch_lightning.loggers.logger import DummyLogger

from callbacks.terminal import say
from camprobe.errors import InputError, describe
from experiments.config import flatten
from experiments.schema import Config
from experiments.world import World


@contextmanager
def tracked(config: Config, resolved: dict[str, Any], folder: Path, run_id: str, world: World) -> Iterator[None]:
    """Give `world` its logger. A resumed run continues under the same id; a failed one shows as failed."""

    def start() -> None:
        world.logger = WandbLogger(experiment=_init(config, resolved, folder, run_id))

    world.once(start)
    if world.logger is None:
        world.logger = DummyLogger()  # Ranks must agree that there is a logger, or they would take different paths.
    exit_code = 1
    try:
        yield
        exit_code = 0
    finally:
        if isinstance(world.logger, WandbLogger):
            world.logger.experiment.finish(exit_code)
        world.logger = None


def _init(config: Config, resolved: dict[str, Any], folder: Path, run_id: str) -> wandb.Run:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    # By default W&B uploads the command line, console output, git state and a survey of the machine.
    private: dict[str, Any] = {
        "console": "off",
        "disable_git": True,
        "program": "camprobe",
        "save_code": False,
        "x_disable_machine_info": True,
        "x_disable_meta": True,
        "x_disable_stats": True,
        "x_save_requirements": False,
    }
    settings = wandb.Settings(silent=True, **({} if config.wandb.system_info else private))
    try:
        mode: Any = wandb.setup(settings).settings.mode
        if mode == "online" and not wandb.login(prompt=False, verify=False):
            if os.environ.get("WANDB_MODE"):
                raise InputError("WANDB_MODE is online, but W&B has no key. Run `wandb login`, or unset it.")
            mode = "offline"
            say(f"W&B is not logged in, so it logs offline to {folder / 'wandb'}.")
        run = wandb.init(
            project=config.wandb.project or os.environ.get("WANDB_PROJECT", "camprobe"),
            entity=config.wandb.entity,
            name=config.wandb.name or folder.name,
            group=config.wandb.group,
            id=os.environ.get("WANDB_RUN_ID", run_id),
            resume="allow" if mode == "online" else None,
            dir=folder,
            mode=mode,
            settings=settings,
        )
    except wandb.Error as error:
        raise InputError(f"W&B did not start ({describe(error)}). WANDB_MODE=offline runs without it.") from error
    # Flat, because a sweep's dotted keys do not merge with nested ones; the agent has locked those it set.
    settled = set(run.config.keys()) if run.sweep_id else set()
    flat = dict(flatten(config.model_dump(mode="json"))) | resolved
    run.config.update({key: value for key, value in flat.items() if key not in settled}, allow_val_change=True)
    return run
