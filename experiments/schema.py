"""A config's sections, with their defaults and limits. docs/config.md describes them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_cache_path
from pydantic import Field, ValidationInfo, field_validator, model_validator

from camprobe.choices import Hardened, Schedule, Start
from camprobe.errors import suggestion
from experiments.isp_schema import Isp, RoundTripIsp
from experiments.misfits import misfits
from experiments.optics.schema import Lens, RealLens, Rig
from experiments.raw_schema import Dump, Sensor
from experiments.study_schema import Hardening, MinEpsilon, Tradeoff
from experiments.values import (
    Count,
    Fraction,
    FunctionReference,
    Name,
    NonNegative,
    Positive,
    Section,
    UserPath,
    absolute_reference,
    lower_case,
)
from experiments.zoom.schema import Zoom, ZoomGrid, ZoomSearch

_SCORED = 1000


class Data(Section):
    root: UserPath | None = None
    labels: Literal["model"] | UserPath | None = Field(None, union_mode="left_to_right")
    train_root: UserPath | None = None
    train_labels: UserPath | None = None
    limit: Count | None = None
    scored: Count | None = None
    batch_size: Count = 4
    raw: Dump | None = None

    @model_validator(mode="after")
    def _labels_need_photos(self) -> Self:
        if self.root is None and isinstance(self.labels, Path):
            raise ValueError("labels is set, but root is not")
        if self.train_root is None and self.train_labels:
            raise ValueError("train_labels is set, but train_root is not")
        return self


class Training(Section):
    images: Annotated[Count, Field(ge=20)] = 1000
    steps: Count = 60
    batch_size: Count = 4
    learning_rate: Positive = 1e-4
    stages: Count | None = 2
    distillation: Annotated[float, Field(ge=0, le=1)] = 0.9
    validations: Count = 2


class Classifier(Section):
    model: str | list[str] = "resnet101.tv_in1k"
    checkpoint: UserPath | None = None
    checkpoints: dict[str, UserPath] = {}
    classes: Annotated[Count, Field(ge=2)] | None = None
    factory: FunctionReference | None = None
    class_names: list[Name] | UserPath | None = Field(None, union_mode="left_to_right")
    input_size: tuple[Count, Count] | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[Positive, Positive, Positive] | None = None
    input_range: Literal[1, 255] = 1
    channel_order: Annotated[Literal["rgb", "bgr"], lower_case] = "rgb"
    finetune: Annotated[Literal["none", "shared", "per_isp"], lower_case] = "none"
    training: Training = Training()

    @field_validator("input_size", "mean", "std", mode="before")
    @classmethod
    def _one_value_serves_all(cls, value: object, info: ValidationInfo) -> object:
        return (value,) * (2 if info.field_name == "input_size" else 3) if isinstance(value, int | float) else value

    @property
    def models(self) -> list[str]:
        if self.factory:
            return [Path(self.factory).name]
        return [self.model] if isinstance(self.model, str) else list(dict.fromkeys(self.model))

    def checkpoint_of(self, model: str) -> Path | None:
        return self.checkpoint or self.checkpoints.get(model)

    @model_validator(mode="after")
    def _weights_have_one_owner(self) -> Self:
        if self.factory and None in (self.input_size, self.mean, self.std):
            raise ValueError("a factory needs input_size, mean and std, since nothing else knows its preprocessing")
        if self.input_range == 255 and None in (self.mean, self.std):
            raise ValueError("input_range 255 needs mean and std on that scale")
        if self.input_range == 1 and max(*self.mean or (0,), *self.std or (0,)) > 1:
            raise ValueError("mean or std is above 1. If they are on a scale of 0 to 255, set input_range to 255")
        if not self.models:
            raise ValueError("model lists no model")
        if self.checkpoint and len(self.models) > 1:
            raise ValueError("checkpoint serves one model. For several, give checkpoints as {model: file}")
        for name in self.checkpoints:
            if name not in self.models:
                raise ValueError(f"checkpoints names {name!r}, which is not in model.{suggestion(name, self.models)}")
        return self


class LocalProxy(Section):
    copies: Count = 3
    attack_steps: Count = 5
    step_size: Fraction | None = None
    start: Start = "uniform"
    loss: Literal["picture", "change"] = "picture"
    steps_per_image: Count = 50
    learning_rate: Positive = 2e-3


class Proxy(Section):
    kind: Annotated[Literal["none", "global", "local"], lower_case] = "global"
    width: Annotated[Count, Field(ge=2, le=256)] = 16
    images: Annotated[Count, Field(ge=2)] = 64
    steps: Count = 400
    learning_rate: Positive = 3e-3
    coarse_weight: NonNegative = 0.0
    local: LocalProxy = LocalProxy()


class Alternating(Section):
    schedule: Schedule = "constant"


class Joint(Alternating):
    protection_weight: NonNegative = 1.0


class Steered(Section):
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.5


class Anchored(Steered):
    quick_steps: Annotated[int, Field(ge=0)] = 24
    captures: Count = 4
    stillness: Annotated[float, Field(ge=0, le=1)] = 0.5


class FewLooks(Steered):
    looks: Count = 4


class Offset(Steered):
    victim_clearance: NonNegative = 7.0
    protected_clearance: NonNegative = 3.0
    target_clearance: NonNegative = 6.0


PAPER_METHODS = ("alternating", "joint")
ZOOM_METHODS = ("zoom_grid", "zoom_search")
METHODS = (*PAPER_METHODS, "anchored", "few_looks", "offset", *ZOOM_METHODS)


class Attack(Section):
    method: str = "anchored"
    camera_specific: bool = True
    goal: Annotated[Literal["target", "misclassify"], lower_case] = "target"
    victims: Annotated[list[Name], Field(min_length=1)] | None = None
    epsilon: Fraction = 2000 / 65535
    step_size: Fraction | None = None
    steps: Count | None = None
    start: Start | None = None
    alternating: Alternating = Alternating()
    joint: Joint = Joint()
    anchored: Anchored = Anchored()
    few_looks: FewLooks = FewLooks()
    offset: Offset = Offset()
    zoom_grid: ZoomGrid = ZoomGrid()
    zoom_search: ZoomSearch = ZoomSearch()
    options: dict[str, Any] = {}

    @field_validator("method")
    @classmethod
    def _known_or_file(cls, method: str) -> str:
        if method.lower() in METHODS:
            return method.lower()
        if ":" not in method:
            raise ValueError(f"use {', '.join(METHODS)} or file.py:function.{suggestion(method, METHODS)}")
        return absolute_reference(method)

    @field_validator("victims", mode="before")
    @classmethod
    def _one_name_means_a_list(cls, victims: object) -> object:
        return [victims] if isinstance(victims, str) else victims


class Wandb(Section):
    project: str | None = None
    entity: str | None = None
    name: Name | None = None
    group: Name | None = None
    images: bool = False
    system_info: bool = False


class Config(Section):
    name: Name = "run"
    output_dir: UserPath | None = None
    cache_dir: UserPath = Field(default_factory=lambda: user_cache_path("camprobe"))
    seed: int = 0
    data: Data = Data()
    sensor: Sensor = Sensor()
    isps: Annotated[dict[Name, Isp], Field(min_length=1)] = Field(
        {name: {"type": name} for name in ("libraw", "opencv", "bilateral", "demosaic")},
        validate_default=True,
    )
    lenses: dict[Name, Lens] = {}
    rig: Rig = Rig()
    classifier: Classifier = Classifier()
    proxy: Proxy = Proxy()
    attack: Attack = Attack()
    min_epsilon: MinEpsilon | None = None
    hardening: Hardening | None = None
    tradeoff: Tradeoff | None = None
    amplification: bool = False
    zoom: Zoom = Zoom()
    trainer: dict[str, Any] = {}
    wandb: Wandb = Wandb()
    published: Literal["table1a", "table1b", "table2", "zoom_table1"] | None = None
    needs_data: bool = False
    variants: dict[Name, dict[str, Any]] = {}

    @field_validator("min_epsilon", "hardening", mode="before")
    @classmethod
    def _true_means_the_defaults(cls, value: object) -> object:
        return ({} if value else None) if isinstance(value, bool) else value

    @property
    def kind(self) -> str:
        return "zoom" if self.attack.method in ZOOM_METHODS else "optics" if self.lenses else "isp"

    @property
    def trained_models(self) -> dict[str, str]:
        """The models that a zoom defence adds, each with its role."""
        roles = ("control", "defended") if self.zoom.defence else ()
        return {f"{self.classifier.models[0]} {role}": role for role in roles}

    @property
    def cameras(self) -> list[str]:
        """What can be a victim: a camera, named by its ISP or its lens, or in a zoom run a model."""
        return [*self.classifier.models, *self.trained_models] if self.kind == "zoom" else list(self.pipeline_names)

    @property
    def tuned_isps(self) -> dict[str, Isp]:
        """The ISPs, or in a trade-off study every tuning of the one."""
        return self.tradeoff.tunings(*next(iter(self.isps.items()))) if self.tradeoff else self.isps

    @property
    def trainings(self) -> list[Hardened]:
        if self.hardening is None or (
            self.hardening.unless_checkpoint and self.classifier.checkpoint_of(self.classifier.models[0])
        ):
            return []
        return list(dict.fromkeys(self.hardening.trainings))

    @property
    def trained_cameras(self) -> dict[Hardened, dict[str, str]]:
        """For each training, its cameras with their ISP or lens. Of several trainings, each has a camera per ISP."""
        suffix = " ({})" * (len(self.trainings) > 1)
        return {
            training: {name + suffix.format(training): name for name in self.lenses or self.tuned_isps}
            for training in self.trainings
        }

    @property
    def pipeline_names(self) -> dict[str, str]:
        """Each camera's ISP or lens."""
        trained = {camera: name for names in self.trained_cameras.values() for camera, name in names.items()}
        return trained or {name: name for name in self.lenses or self.tuned_isps}

    @property
    def scored_photos(self) -> int:
        """On how many photos a search also measures what each camera costs in accuracy and image quality."""
        return (self.data.scored or _SCORED * bool(self.tradeoff or self.trainings)) if self.min_epsilon else 0

    @property
    def real_lenses(self) -> dict[str, RealLens]:
        return {name: lens for name, lens in self.lenses.items() if isinstance(lens, RealLens)}

    @property
    def lab_isps(self) -> dict[str, RoundTripIsp]:
        return {name: isp for name, isp in self.isps.items() if isinstance(isp, RoundTripIsp)}

    @property
    def swapped_lenses(self) -> list[str]:
        """The real lenses that share a camera body with another."""
        bodies = [lens.body for lens in self.real_lenses.values()]
        return [name for name, lens in self.real_lenses.items() if bodies.count(lens.body) > 1]

    @property
    def victims(self) -> list[str]:
        """An ISP's name stands for all of its cameras."""
        found = []
        for name in self.attack.victims or self.cameras:
            found += [camera for camera, pipeline in self.pipeline_names.items() if pipeline == name] or [name]
        return list(dict.fromkeys(found))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for victim in self.victims:
            if victim not in self.cameras:
                among = {"zoom": "models", "optics": "lenses", "isp": "isps"}[self.kind]
                hint = f" Write a list as [{victim}]." if "," in victim else suggestion(victim, self.cameras)
                raise ValueError(f"attack.victims: {victim!r} is not among the {among}.{hint}")
        if self.output_dir and self.output_dir.resolve() in (
            root.resolve() for root in (self.data.root, self.data.train_root) if root
        ):
            raise ValueError("output_dir: this is a folder of photos, and the run's figures would join them")
        if self.needs_data and self.data.root is None:
            raise ValueError("data.root: this config needs labelled photos. Add --data.root=FOLDER")
        return self

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if problem := next(misfits(self), None):
            raise ValueError(problem)
        return self
