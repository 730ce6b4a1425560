"""The ISP attack from end to end: proxies, classifiers, selection, local proxies, attack, judge, report."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from callbacks.outputs import RunOutputs
from callbacks.terminal import say
from camprobe.camera import Camera, modules_of
from camprobe.selection import Selection, select
from camprobe.store import RunStore, StoredSubjects
from datamodules.cases import CaseDataModule
from experiments.cache import Cache, Trained
from experiments.description import describe_run, notices
from experiments.finetune import checkpoint_path, fine_tune, groups, with_weights
from experiments.plan import Plan
from experiments.proxies import global_proxy, load_proxy, local_proxy, proxy_path
from experiments.run_folder import Marker, choose_folder, claimed
from experiments.schema import PAPER_METHODS, Config
from experiments.tracking import tracked
from experiments.world import World
from lightning_modules.evaluation import AttackEvaluation


def run(config: Config) -> Path:
    """Run or resume one experiment, and return its folder."""
    world = World(config.trainer)
    with world.together():
        plan = Plan.of(config)
    folder = world.once(lambda: choose_folder(config, plan.identity()))
    run_plan(plan, folder, world)
    return folder


def run_plan(plan: Plan, folder: Path, world: World) -> None:
    config, identity = plan.config, plan.identity()
    resolved = {
        f"attack.{key}": value for key, value in plan.attack.keywords.items() if key in ("steps", "step_size", "start")
    }
    with (
        claimed(folder, config, identity, world) as marker,
        tracked(config, resolved, folder, marker.wandb_id, world),
    ):
        say(f"Run folder: {folder}")
        _run_stages(plan, RunStore(folder), marker, world)


def _run_stages(plan: Plan, store: RunStore, marker: Marker, world: World) -> None:
    config = plan.config
    cache = Cache(config.cache_dir, world)
    cameras = {name: Camera(name, isp, plan.classifier) for name, isp in plan.isps.items()}
    reports: dict[str, dict[str, Any]] = {"proxies": {}, "classifiers": {}, "local_proxies": {}}

    def install_proxy(name: str, kind: str, train: Callable[[], Trained]) -> None:
        trained = _kept_in_run(proxy_path(store.folder, name, kind), train, world)
        cameras[name] = replace(cameras[name], proxy=load_proxy(trained, config.proxy.width))
        reports["proxies" if kind == "global" else "local_proxies"][name] = trained.report

    for name in plan.proxied:
        install_proxy(name, "global", partial(global_proxy, plan, cache, name))
    for names in groups(config):
        trained = _kept_in_run(checkpoint_path(store.folder, names), partial(fine_tune, plan, cache, names), world)
        classifier = with_weights(plan.classifier, trained)
        for name in names:
            cameras[name] = replace(cameras[name], classifier=classifier)
            reports["classifiers"][name] = {
                key: value[name] if isinstance(value, dict) else value for key, value in trained.report.items()
            }
    modules_of(cameras.values()).to(world.device)
    selection = world.once(lambda: store.selection() or _select(plan, list(cameras.values()), store, world))
    for notice in notices(plan, selection, reports["classifiers"]):
        say(notice)
    subjects = StoredSubjects(store, selection.attacked)
    if config.proxy.kind == "local":
        for name in plan.proxied:
            install_proxy(name, "local", partial(local_proxy, plan, cache, cameras[name], subjects))
    marker = replace(marker, training_seconds=marker.training_seconds + cache.seconds)
    world.once(lambda: marker.save(store.folder))

    evaluation = AttackEvaluation(
        list(cameras.values()),
        plan.attack,
        config.attack.epsilon,
        victims=config.victims,
        camera_specific=config.attack.camera_specific,
        batch_size=config.data.batch_size,
        store=store,
        record_promises=config.attack.method in PAPER_METHODS,
    )
    description = describe_run(plan, selection, reports, marker)
    outputs = RunOutputs(store, list(cameras.values()), description, upload_images=config.wandb.images)
    with world.trainer("Attacking", [outputs]) as trainer:
        trainer.test(evaluation, CaseDataModule(subjects, config.victims, 2 * config.data.batch_size), verbose=False)
    world.once(lambda: None)  # The other ranks stay until the first has written everything.


def _kept_in_run(path: Path, train: Callable[[], Trained], world: World) -> Trained:
    """A run keeps its own networks: it must resume, and its rows stay checkable, after the cache is emptied."""
    if not world.once(path.exists):
        trained = train()
        world.once(lambda: trained.save(path))
    return Trained.load(path)


def _select(plan: Plan, cameras: list[Camera], store: RunStore, world: World) -> Selection:
    data, scenes, selection = plan.config.data, plan.inputs.attacked, Selection()
    subjects = select(
        scenes,
        cameras,
        plan.sensor,
        limit=data.limit,
        seed=plan.config.seed,
        batch_size=data.batch_size,
        selection=selection,
    )
    for subject in world.track(subjects, "Selecting images", min(data.limit or len(scenes), len(scenes))):
        store.save_subject(subject)
    store.save_selection(selection)
    return selection
