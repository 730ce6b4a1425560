"""An ISP or optics run from end to end: training, selection, local proxies, studies, attack, judge, report."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from callbacks.attack_outputs import AttackOutputs
from callbacks.terminal import say
from camprobe.camera import Camera, modules_of
from camprobe.errors import InputError
from camprobe.selection import Selection, select
from camprobe.store import RunStore, StoredSubjects
from camprobe.waiting import Postponed
from datamodules.cases import CaseDataModule
from experiments.cache import Cache, Trained
from experiments.description import describe_run, notices
from experiments.finetune import checkpoint_path, fine_tune, groups
from experiments.hardening import harden, hardened_path
from experiments.kinds import Kind
from experiments.lab import lab
from experiments.optics.bench import Bench
from experiments.plan import Plan, store_of
from experiments.proxies import global_proxy, load_proxy, local_proxy, proxy_path
from experiments.run_folder import Marker
from experiments.schema import PAPER_METHODS, Config
from experiments.stored_cameras import rescore
from experiments.studies import run_studies, search_budgets
from experiments.world import World
from lightning_modules.evaluation import AttackEvaluation
from lightning_modules.metrics import RateTable


def run_stages(plan: Plan, folder: Path, marker: Marker, world: World) -> None:
    config = plan.config
    by_hand = config.real_lenses or config.lab_isps
    if by_hand and world.size > 1:
        raise InputError("trainer.devices: a run with a real rig or round trips takes one process.")
    # Nothing identifies such hardware, so what is trained on its pictures is never shared between runs.
    cache = Cache(folder / "trained" if by_hand else config.cache_dir, world)
    with Bench(config, folder) as bench, lab(config, folder) as isps:
        _run(
            replace(plan, pipelines=plan.pipelines | bench.rigs() | isps),
            store_of(config, folder),
            cache,
            marker,
            world,
        )


def _run(plan: Plan, store: RunStore, cache: Cache, marker: Marker, world: World) -> None:
    config, folder = plan.config, store.folder
    cameras = {name: Camera(name, plan.pipelines[name], plan.classifier) for name in config.cameras}
    reports: dict[str, dict[str, Any]] = {"proxies": {}, "classifiers": {}, "local_proxies": {}, "hardening": {}}

    def install_proxy(name: str, kind: str, train: Callable[[], Trained]) -> None:
        trained = cache.keep(proxy_path(folder, name, kind), train)
        cameras[name] = replace(cameras[name], proxy=load_proxy(trained, config))
        reports["proxies" if kind == "global" else "local_proxies"][name] = trained.report

    def install_classifier(names: list[str]) -> None:
        trained = cache.keep(checkpoint_path(folder, names), partial(fine_tune, plan, cache, names))
        classifier = trained.on(plan.classifier)
        for name in names:
            cameras[name] = replace(cameras[name], classifier=classifier)
            reports["classifiers"][name] = {
                key: value[name] if isinstance(value, dict) else value for key, value in trained.report.items()
            }

    # While one lens waits to be mounted, everything that the other can give is still taken.
    with Postponed() as postponed:
        for name in plan.proxied:
            with postponed.step():
                install_proxy(name, "global", partial(global_proxy, plan, cache, name))
        for names in groups(config):
            with postponed.step():
                install_classifier(names)
        for training, by_camera in config.trained_cameras.items():
            modules_of(cameras.values()).to(world.device)
            trained = cache.keep(hardened_path(folder, training), partial(harden, plan, cache, cameras, training))
            classifier, reports["hardening"][training] = trained.on(plan.classifier), trained.report
            cameras |= {name: replace(cameras[name], classifier=classifier) for name in by_camera}
        modules_of(cameras.values()).to(world.device)
        if config.classifier.finetune == "none" or len(reports["classifiers"]) == len(cameras):
            with postponed.step():
                selection = world.once(lambda: store.selection() or _select(plan, list(cameras.values()), store, world))
    for notice in notices(plan, selection, reports["classifiers"]):
        say(notice)
    subjects = StoredSubjects(store, selection.attacked)
    if config.proxy.kind == "local":
        with Postponed() as postponed:
            for name in plan.proxied:
                with postponed.step():
                    install_proxy(name, "local", partial(local_proxy, plan, cache, cameras[name], subjects))
    marker = marker.add_training(cache.seconds, folder, world)

    every = list(cameras.values())
    studies = list(run_studies(plan, every, subjects, world))
    evaluation = search_budgets(plan, every, subjects, world) if config.min_epsilon else _evaluation(plan, every, store)
    description = describe_run(plan, selection, reports, marker)
    outputs = AttackOutputs(folder, description, config.wandb.images, store, every, studies)
    with world.trainer("Checking the budgets" if config.min_epsilon else "Attacking", [outputs]) as trainer:
        trainer.test(evaluation, CaseDataModule(subjects, config.victims, 2 * config.data.batch_size), verbose=False)


def _evaluation(plan: Plan, cameras: list[Camera], store: RunStore) -> AttackEvaluation:
    config = plan.config
    return AttackEvaluation(
        cameras,
        plan.attack,
        config.attack.epsilon,
        victims=config.victims,
        camera_specific=config.attack.camera_specific,
        batch_size=config.data.batch_size,
        store=store,
        record_promises=config.attack.method in PAPER_METHODS,
    )


def _select(plan: Plan, cameras: list[Camera], store: RunStore, world: World) -> Selection:
    data, scenes, selection = plan.config.data, plan.inputs.attacked, Selection()
    subjects = select(
        scenes,
        cameras,
        plan.source,
        limit=data.limit,
        seed=plan.config.seed,
        batch_size=data.batch_size,
        selection=selection,
        targeted=plan.config.attack.goal == "target",
    )
    for subject in world.track(subjects, "Selecting images", min(data.limit or len(scenes), len(scenes))):
        store.save_subject(subject)
    store.save_selection(selection)
    return selection


def rate_table(config: Config) -> RateTable:
    return RateTable(config.victims, config.cameras)


KIND = Kind(Plan.of, run_stages, rate_table, rescore)
