"""The ISP attack from end to end: proxies, classifiers, selection, local proxies, attack, judge, report."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from callbacks.attack_outputs import AttackOutputs
from callbacks.terminal import say
from camprobe.camera import Camera, modules_of
from camprobe.selection import Selection, select
from camprobe.store import RunStore, StoredSubjects
from datamodules.cases import CaseDataModule
from experiments.cache import Cache, Trained
from experiments.description import describe_run, notices
from experiments.finetune import checkpoint_path, fine_tune, groups
from experiments.kinds import Kind
from experiments.plan import Plan
from experiments.proxies import global_proxy, load_proxy, local_proxy, proxy_path
from experiments.run_folder import Marker
from experiments.schema import PAPER_METHODS, Config
from experiments.stored_cameras import rescore
from experiments.world import World
from lightning_modules.evaluation import AttackEvaluation
from lightning_modules.metrics import RateTable


def run_stages(plan: Plan, folder: Path, marker: Marker, world: World) -> None:
    config, store, cache = plan.config, RunStore(folder), Cache(plan.config.cache_dir, world)
    cameras = {name: Camera(name, isp, plan.classifier) for name, isp in plan.isps.items()}
    reports: dict[str, dict[str, Any]] = {"proxies": {}, "classifiers": {}, "local_proxies": {}}

    def install_proxy(name: str, kind: str, train: Callable[[], Trained]) -> None:
        trained = cache.keep(proxy_path(folder, name, kind), train)
        cameras[name] = replace(cameras[name], proxy=load_proxy(trained, config.proxy.width))
        reports["proxies" if kind == "global" else "local_proxies"][name] = trained.report

    for name in plan.proxied:
        install_proxy(name, "global", partial(global_proxy, plan, cache, name))
    for names in groups(config):
        trained = cache.keep(checkpoint_path(folder, names), partial(fine_tune, plan, cache, names))
        classifier = trained.on(plan.classifier)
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
    marker = marker.add_training(cache.seconds, folder, world)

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
    outputs = AttackOutputs(folder, description, config.wandb.images, list(cameras.values()))
    with world.trainer("Attacking", [outputs]) as trainer:
        trainer.test(evaluation, CaseDataModule(subjects, config.victims, 2 * config.data.batch_size), verbose=False)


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


def rate_table(config: Config) -> RateTable:
    return RateTable(config.victims, config.cameras)


KIND = Kind(Plan.of, run_stages, rate_table, rescore)
