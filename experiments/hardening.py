"""The stage that hardens the classifier, once for each of `hardening.trainings`."""

import time
from collections.abc import Mapping
from pathlib import Path

from camprobe.camera import Camera
from camprobe.choices import Hardened
from camprobe.errors import InputError
from camprobe.hashing import tensor_digest
from camprobe.proxy import CellNetwork
from datamodules.augmented import AugmentedDataModule
from experiments.cache import Cache, Trained
from experiments.inputs import content_key
from experiments.plan import Plan
from lightning_modules.hardening import HardeningModule, steps_at_equal_cost


def harden(plan: Plan, cache: Cache, cameras: Mapping[str, Camera], training: Hardened) -> Trained:
    """Return the whole model's weights, so that their file can serve as another run's `classifier.checkpoint`."""
    config, settings = plan.config, plan.config.hardening
    assert settings
    trained = [cameras[name] for name in config.trained_cameras[training]]
    scenes = plan.inputs.training[: settings.images]
    steps = steps_at_equal_cost(training, settings.steps, settings.attack_steps)
    recipe = settings.model_dump(include={"attack_steps", "learning_rate", "distillation", "temperature"})
    recipe["epsilon"] = {"plain": 0, "rgb": settings.rgb_epsilon, "isp": settings.epsilon}[training]
    proxies = [each.proxy for each in trained if isinstance(each.proxy, CellNetwork) and training == "isp"]
    key = plan.key(
        plan.classifier_key,
        [plan.pipeline_keys[each.name] for each in trained],
        [tensor_digest(proxy.state_dict()) for proxy in proxies],
        (training, recipe, steps, settings.batch_size),
        content_key(scenes),
    )

    def train(work: Path) -> Trained:
        module = HardeningModule(plan.classifier, trained, training, **recipe)
        data = AugmentedDataModule(scenes, plan.source, plan.classifier, steps, settings.batch_size, config.seed)
        started = time.perf_counter()
        with cache.world.trainer(f"Hardening the classifier: {training}", max_epochs=1) as trainer:
            trainer.fit(module, data)
        weights = {name: tensor.contiguous() for name, tensor in module.classifier.model.state_dict().items()}
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise InputError(f"hardening.learning_rate: the {training} training diverged. Lower the rate.")
        seconds = time.perf_counter() - started
        return Trained(
            weights, {"images": len(scenes), "steps": steps, "seconds": seconds, "epsilon": recipe["epsilon"]}
        )

    return cache.obtain("hardened", key, train)


def hardened_path(folder: Path, training: str) -> Path:
    return folder / "classifiers" / f"hardened-{training}.tuned.pt"
