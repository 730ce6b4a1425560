"""The stages that a config can add to an ISP or optics run, and the analyses of them for its report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

from callbacks.studies.amplification import amplification
from callbacks.studies.budgets import budgets
from callbacks.studies.section import Study
from callbacks.studies.standing import Scale
from camprobe.attempts import Attacker
from camprobe.budget.probes import Probes
from camprobe.budget.search import Search
from camprobe.camera import Camera
from camprobe.direct import as_developed, bypassed
from camprobe.files import read_json, write_json
from camprobe.quality import Quality, score
from camprobe.store import RunStore, StoredSubjects
from datamodules.cases import CaseDataModule
from experiments.parts import build_attack
from experiments.plan import Plan
from experiments.schema import Attack
from experiments.world import World
from lightning_modules.budget import BudgetEvaluation, SearchEvaluation
from lightning_modules.evaluation import AttackEvaluation

_THOROUGH_STEPS = 30


def search_budgets(plan: Plan, cameras: Sequence[Camera], subjects: StoredSubjects, world: World) -> BudgetEvaluation:
    """Run the searches, and return the evaluation that guards and judges them."""
    config, settings, size = plan.config, plan.config.min_epsilon, plan.config.data.batch_size
    assert settings
    attacker = Attacker(
        cameras, plan.attack, config.attack.epsilon, camera_specific=config.attack.camera_specific, batch_size=size
    )
    is_anchored = config.attack.method == "anchored"
    thorough = partial(plan.attack, quick_steps=0, steps=_THOROUGH_STEPS) if is_anchored else None
    search = Search(attacker, settings.low, settings.tolerance, thorough)
    with world.trainer("Searching for the smallest budgets") as trainer:
        trainer.test(
            SearchEvaluation(search, subjects.store), CaseDataModule(subjects, config.victims, size), verbose=False
        )
    attack = config.attack if is_anchored else Attack()
    probes = Probes(search, build_attack(attack, bool(config.lenses)), settings.queries) if settings.guard else None
    return BudgetEvaluation(search, probes, subjects.store, config.victims)


def run_studies(plan: Plan, cameras: Sequence[Camera], subjects: StoredSubjects, world: World) -> Iterator[Study]:
    config, store = plan.config, subjects.store
    quality = world.once(lambda: _quality(plan, cameras, store, world)) if config.scored_photos else {}
    if search := config.min_epsilon:
        scale = 255 if config.lenses else 65535
        yield partial(budgets, Scale(config.attack.epsilon, scale, search.low or 0), search.tolerance, quality)
    if config.amplification:
        for camera in cameras:
            if camera.name in config.victims:
                _attack_directly(plan, camera, subjects, world)
        yield partial(amplification, cameras, config.attack.epsilon)


def _quality(plan: Plan, cameras: Sequence[Camera], store: RunStore, world: World) -> dict[str, Quality]:
    config, path = plan.config, store.folder / "records" / "quality.json"
    if not path.exists():
        scenes = world.track(plan.inputs.attacked[: config.scored_photos], "Scoring clean photos")
        scores = score(scenes, cameras, plan.source, plan.classifier, config.seed, config.data.batch_size)
        write_json(path, {"cameras": {name: asdict(score) for name, score in scores.items()}})
    return {name: Quality(**score) for name, score in read_json(path)["cameras"].items()}


def _attack_directly(plan: Plan, camera: Camera, subjects: StoredSubjects, world: World) -> None:
    """The same method and nominal budget on the camera's clean pictures."""
    config, store = plan.config, subjects.store.direct(camera.name)

    def prepare() -> None:
        if (selection := subjects.store.selection()) and not store.manifest.exists():
            for subject in subjects:
                store.save_subject(as_developed(subject, camera))
            store.save_selection(selection)

    world.once(prepare)
    attack, size = build_attack(config.attack, on_display=True), config.data.batch_size
    evaluation = AttackEvaluation([bypassed(camera)], attack, config.attack.epsilon, batch_size=size, store=store)
    evaluation.prefix = f"direct/{camera.name}/"
    with world.trainer(f"Attacking the classifier of {camera.name} directly") as trainer:
        trainer.test(
            evaluation, CaseDataModule(StoredSubjects(store, subjects.images), [camera.name], 2 * size), verbose=False
        )
