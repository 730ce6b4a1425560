"""Run one experiment of any kind: plan it, claim its folder, start its W&B run, and go through its stages."""

from pathlib import Path

from callbacks.terminal import say
from camprobe.store import MARKER
from experiments.base_plan import BasePlan
from experiments.kinds import kind_of
from experiments.run_folder import choose_folder, claimed
from experiments.schema import Config
from experiments.tracking import tracked
from experiments.world import World

_GPU_BATCH = 16


def run(config: Config) -> Path:
    """Run or resume one experiment, and return its folder."""
    world = World(config.trainer)
    plan = make_plan(fitted(config, world), world)
    folder = world.once(lambda: choose_folder(config, plan.identity))
    run_plan(plan, folder, world)
    return folder


def fitted(config: Config, world: World) -> Config:
    """Give a GPU batches that are worth its while, unless the user chose their size."""
    if world.device.type != "cuda" or "batch_size" in config.data.model_fields_set:
        return config
    return config.model_copy(update={"data": config.data.model_copy(update={"batch_size": _GPU_BATCH})})


def make_plan(config: Config, world: World) -> BasePlan:
    with world.together():
        plan: BasePlan = kind_of(config).plan(config)
        _ = plan.identity  # reads the photos, which can fail too
    return plan


def run_plan(plan: BasePlan, folder: Path, world: World) -> None:
    config, resumed = plan.config, (folder / MARKER).exists()
    with (
        claimed(folder, config, plan.identity, world) as marker,
        tracked(config, plan.resolved(), folder, marker.wandb_id, world),
    ):
        say(f"Run folder: {folder}")
        if resumed:
            say("This run was begun before, and what it has finished is reused.")
        kind_of(config).run_stages(plan, folder, marker, world)
        world.once(lambda: None)  # The other ranks stay until the first has written everything.
