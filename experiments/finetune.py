"""The stage that fine-tunes classifiers: one for all ISPs, as in the paper, or one for each."""

from pathlib import Path

from camprobe.camera import Camera
from camprobe.developed import record_developed
from camprobe.files import read_tensors, safe_name
from camprobe.hashing import seed_for
from camprobe.labels import check_training_labels
from datamodules.developed import DevelopedDataModule
from experiments.cache import Cache, Trained
from experiments.inputs import content_key
from experiments.plan import Plan
from experiments.schema import Config
from lightning_modules.classifier import FineTuneModule

_VALIDATION_SHARE = 0.2


def groups(config: Config) -> list[list[str]]:
    """Return the cameras of each fine-tuned classifier."""
    names = config.cameras
    return {"none": [], "shared": [names], "per_isp": [[name] for name in names]}[config.classifier.finetune]


def fine_tune(plan: Plan, cache: Cache, names: list[str]) -> Trained:
    """Return the tensors that fine-tuning changed; `Trained.on` puts them on the starting model."""
    settings, seed = plan.config.classifier.training, plan.config.seed
    scenes = plan.inputs.training[: settings.images]
    isps = [(name, plan.pipeline_keys[name]) for name in names]
    key = plan.key(plan.classifier_key, isps, settings.model_dump(), content_key(scenes))
    label = names[0] if plan.config.classifier.finetune == "per_isp" else "shared"

    def train(work: Path) -> Trained:
        fast = plan.classifier.accelerated().to(cache.world.device)
        cameras = [Camera(name, plan.pipelines[name], fast) for name in names]
        files = [work / f"{index}.safetensors" for index in range(len(scenes))]

        def record(index: int) -> None:
            if not files[index].exists():
                record_developed(files[index], scenes[index], cameras, plan.source, seed_for(seed, scenes[index].name))

        cache.world.each(range(len(scenes)), record, f"Developing photos for the {label} classifier")
        cache.world.once(lambda: _check_labels(files))
        split = round(_VALIDATION_SHARE * len(files))
        data = DevelopedDataModule(
            files[split:],
            files[:split],
            len(names),
            settings.steps,
            batch_size=settings.batch_size,
            seed=seed,
        )
        module = FineTuneModule(
            plan.classifier,
            names,
            learning_rate=settings.learning_rate,
            stages=settings.stages,
            distillation=settings.distillation,
            name=f"classifier/{label}",
        )
        interval = max(1, settings.steps // settings.validations)
        with cache.world.trainer(
            f"Fine-tuning the {label} classifier", max_epochs=1, val_check_interval=interval
        ) as trainer:
            trainer.fit(module, data)
        return Trained(module.best_weights, module.report | {"validation_images": split})

    return cache.obtain("classifier", key, train)


def _check_labels(files: list[Path]) -> None:
    gaps = [int(record["label"] - record["teacher"].argmax()) for record in map(read_tensors, files)]
    check_training_labels("classifier.finetune", gaps)


def checkpoint_path(folder: Path, names: list[str]) -> Path:
    """Where a run folder keeps the classifier of these cameras."""
    return folder / "classifiers" / f"{safe_name(names[0]) if len(names) == 1 else 'shared'}.tuned.pt"
