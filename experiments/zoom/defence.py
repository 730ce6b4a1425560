"""The stage that hardens a model against zoom, and trains its control."""

from pathlib import Path

from camprobe.errors import InputError
from camprobe.labels import check_training_labels
from camprobe.zoom.lenses import DigitalZoom
from camprobe.zoom.selection import classify
from camprobe.zoom.series import Series
from datamodules.zoomed import ZoomedDataModule
from experiments.cache import Cache, Trained
from experiments.inputs import content_key
from experiments.zoom.plan import ZoomPlan
from lightning_modules.zoom_defence import ZoomDefenceModule

_LABELS_CHECKED = 24


def harden(plan: ZoomPlan, cache: Cache, role: str) -> Trained:
    """The `role` "control" gets the same photos, steps and settings as "defended", and no zoom."""
    config, settings, zoom = plan.config, plan.config.zoom.defence, plan.attacker.zoom
    assert settings and isinstance(zoom, DigitalZoom)
    ((name, start),) = plan.models.items()
    scenes = plan.inputs.training
    clean_share = 1 if role == "control" else settings.clean_share
    zoomed = role != "control" and (zoom.crop, zoom.axis().grid, clean_share)
    key = plan.key(plan.model_keys[name], settings.model_dump(exclude={"clean_share"}), zoomed, content_key(scenes))

    def check_labels() -> None:
        gaps = [
            scene.label - int(classify(start, [zoom.open(Series.of(scene), start)(0)]).argmax())
            for scene in scenes[:_LABELS_CHECKED]
            if scene.label is not None
        ]
        check_training_labels("zoom.defence", gaps)

    def train(work: Path) -> Trained:
        if settings.distillation < 1:
            cache.world.once(check_labels)
        data = ZoomedDataModule(
            scenes,
            zoom,
            start,
            settings.steps,
            batch_size=settings.batch_size,
            clean_share=clean_share,
            seed=config.seed,
        )
        recipe = settings.model_dump(
            include={"learning_rate", "stages", "distillation", "temperature", "update_statistics"}
        )
        module = ZoomDefenceModule(start, **recipe, name=f"defence/{role}")
        with cache.world.trainer(f"Fine-tuning the {role} model", max_epochs=1) as trainer:
            trainer.fit(module, data)
        if not all(tensor.isfinite().all() for tensor in module.weights().values()):
            raise InputError(f"zoom.defence.learning_rate: the {role} model diverged. Lower the rate.")
        return Trained(module.weights(), {"images": len(scenes)})

    return cache.obtain("zoom-defence", key, train)


def weights_path(folder: Path, role: str) -> Path:
    return folder / "classifiers" / f"{role}.tuned.pt"
