"""A zoom run from end to end: defence, selection, search, judge, report."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from callbacks.terminal import say
from callbacks.zoom.outputs import ZoomOutputs
from camprobe.cases import Verdict
from camprobe.classifier import Classifier
from camprobe.errors import InputError
from camprobe.zoom.attack import ZoomSubject
from camprobe.zoom.judge import judge
from camprobe.zoom.selection import ZoomSelection, classify, select
from camprobe.zoom.store import ZoomStore
from datamodules.cases import CaseDataModule
from experiments.cache import Cache, Trained
from experiments.kinds import Kind
from experiments.run_folder import Marker
from experiments.schema import Config
from experiments.stored_run import StoredRun
from experiments.world import World
from experiments.zoom.defence import harden, weights_path
from experiments.zoom.description import describe_run
from experiments.zoom.plan import ZoomPlan, build_zoom, load_models
from lightning_modules.metrics import ZoomRateTable
from lightning_modules.zoom_evaluation import ZoomEvaluation


def run_stages(plan: ZoomPlan, folder: Path, marker: Marker, world: World) -> None:
    config, store, cache = plan.config, ZoomStore(folder), Cache(plan.config.cache_dir, world)
    models = dict(plan.models)
    for name, role in config.trained_models.items():
        trained = cache.keep(weights_path(folder, role), partial(harden, plan, cache, role))
        models[name] = trained.on(models[config.classifier.models[0]])
    for model in models.values():
        model.to(world.device)
    selection = world.once(lambda: store.selection() or _select(plan, models, store, world))
    marker = marker.add_training(cache.seconds, folder, world)
    description = describe_run(plan, selection, marker)
    for notice in description.notices:
        say(notice)

    images = {victim: {item.image for item in selection.own(victim)} for victim in config.victims}
    series = {each.name: each for each in plan.subjects.series}
    subjects = [
        ZoomSubject(series[item.image], item, frozenset(victim for victim in images if item.image in images[victim]))
        for item in selection.seen
    ]
    survey = config.attack.method == "zoom_grid"
    evaluation = ZoomEvaluation(models, plan.attacker, victims=config.victims, store=store, survey=survey)
    outputs = ZoomOutputs(folder, description, config.wandb.images, models, plan.attacker, series)
    with world.trainer("Zooming", [outputs]) as trainer:
        trainer.test(evaluation, CaseDataModule(subjects, config.victims, 4 * config.data.batch_size), verbose=False)


def _select(plan: ZoomPlan, models: dict[str, Classifier], store: ZoomStore, world: World) -> ZoomSelection:
    data, series = plan.config.data, world.track(plan.subjects.series, "Selecting images")
    selection = select(series, models, plan.attacker.zoom, limit=data.limit, batch_size=data.batch_size)
    store.save_selection(selection, plan.config.victims)
    return selection


def rate_table(config: Config) -> ZoomRateTable:
    return ZoomRateTable(config.victims, config.cameras)


def rescore(run: StoredRun) -> Iterator[Verdict | str]:
    config, store = run.config, ZoomStore(run.folder)
    models, zoom, selection = load_models(config), build_zoom(config), store.selection()
    for name, role in config.trained_models.items():
        models[name] = Trained.load(weights_path(run.folder, role)).on(models[config.classifier.models[0]])
    assert selection
    for victim in config.victims:
        for item in selection.attacked(victim):
            try:
                attempt = store.attempt(item.image, victim)
                (clean,) = classify(models[victim], [attempt.clean_example])
                again = replace(
                    item,
                    predictions=item.predictions | {victim: int(clean.argmax())},
                    confidences=item.confidences | {victim: float(clean[item.label])},
                )
                yield from judge(models, zoom, [again], [attempt], victim)
            except (InputError, ValueError) as error:
                yield f"image {item.image!r}, victim {victim!r} cannot be scored: {error}"


KIND = Kind(ZoomPlan.of, run_stages, rate_table, rescore)
