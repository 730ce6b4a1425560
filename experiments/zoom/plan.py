"""Everything that a zoom run is made of, each part with what identifies it."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from camprobe.classes import Classes
from camprobe.classifier import Classifier
from camprobe.errors import InputError
from camprobe.hashing import digest
from camprobe.zoom.attack import ZoomAttacker
from camprobe.zoom.lenses import DigitalZoom, FieldOfView, RecordedZoom, Zoom
from camprobe.zoom.paper import grid
from camprobe.zoom.search import search
from camprobe.zoom.series import Series
from datamodules.series import SeriesSet, expected_settings, find_series, find_table
from experiments.base_plan import BasePlan
from experiments.inputs import Inputs, Need, content_key, gather_inputs
from experiments.isps import build_isp, surveyed
from experiments.parts import build_classifier, build_sensor, classifier_identity
from experiments.schema import Config


@dataclass(frozen=True)
class ZoomPlan(BasePlan):
    """`inputs` says where the photos came from, and `subjects` holds them as series, in the order of attack."""

    models: dict[str, Classifier]
    model_keys: dict[str, str]
    inputs: Inputs
    subjects: SeriesSet
    attacker: ZoomAttacker

    @classmethod
    def of(cls, config: Config) -> Self:
        models = load_models(config)
        zoom, method = build_zoom(config), config.attack.method
        inputs, subjects = _gather(config, next(iter(models.values())).classes)
        for series in subjects.series:
            for model in models.values():
                zoom.check(series, model)
        attacker = ZoomAttacker(
            zoom,
            partial(grid if method == "zoom_grid" else search, **getattr(config.attack, method).model_dump()),
            config.data.batch_size,
            steady=config.zoom.mode in ("plan", "series") and method == "zoom_grid",
            settings=expected_settings(subjects.series) if config.zoom.mode == "series" else (),
        )
        keys = {name: classifier_identity(config.classifier, name, model) for name, model in models.items()}
        return cls(config, models, keys, inputs, subjects, attacker)

    def parts(self) -> dict[str, str]:
        config, zoom = self.config, self.attacker.zoom
        photos = [
            (series.name, series.label, list(series.shots), content_key(list(series.shots.values())))
            for series in self.subjects.series
        ]
        isp = None
        if isinstance(zoom, FieldOfView) and zoom.camera:
            _, isp = surveyed(*next(iter(config.isps.items())), zoom.camera[0].blank())
        return {
            "data": digest(photos, content_key(self.inputs.training), config.data.limit),
            "isps": digest(isp),
            "classifier": digest(list(self.model_keys.values())),
            "zoom": digest(config.zoom.model_dump(exclude={"series"})),
            "attack": digest(
                config.attack.method, getattr(config.attack, config.attack.method).model_dump(), config.victims
            ),
        }


def load_models(config: Config) -> dict[str, Classifier]:
    settings = config.classifier
    models = {name: build_classifier(settings, name) for name in settings.models}
    if len({model.classes for model in models.values()}) > 1:
        counts = ", ".join(f"{name} has {model.classes.count}" for name, model in models.items())
        raise InputError(f"classifier.model: the models must share their classes, but {counts}.")
    return models


def build_zoom(config: Config) -> Zoom:
    settings = config.zoom
    if settings.mode == "digital":
        return DigitalZoom(settings.crop, settings.pixels.min, settings.pixels.max, settings.pixels.step, settings.rho)
    if settings.mode == "series":
        return RecordedZoom()
    camera = None
    if settings.mode == "camera":
        camera = build_sensor(config.sensor), build_isp(*next(iter(config.isps.items())))
    return FieldOfView(settings.factors.min, settings.factors.max, settings.factors.step, camera, config.seed)


def _gather(config: Config, classes: Classes) -> tuple[Inputs, SeriesSet]:
    settings, root = config.zoom, config.data.root
    table = settings.series or find_table(root) if root and settings.mode in ("plan", "series") else None
    if root and (table or settings.mode == "series"):
        found = find_series(
            root,
            table,
            config.data.labels,
            classes,
            settings.focal_length,
            settings.scene if settings.mode == "plan" else None,
        )
        return Inputs([], [], found.label_source, "the user's zoom series", "nothing"), found
    defence = settings.defence
    need = (
        Need(defence.images, "zoom.defence", "zoom.defence=null", defence.distillation < 1, defence.per_class)
        if defence
        else None
    )
    inputs = gather_inputs(config, classes, need)
    zoom = 1.0 if settings.mode == "digital" else settings.scene
    return inputs, SeriesSet(tuple(Series.of(scene, zoom) for scene in inputs.attacked), inputs.label_source)
