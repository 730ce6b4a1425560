"""Which photos a run attacks, and which it trains on. With the user's data, no photo is in both."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

from camprobe.classes import Classes
from camprobe.errors import InputError, describe
from camprobe.hashing import digest, file_digest, seed_for
from camprobe.labels import MODEL_LABELLED
from camprobe.photos import SUFFIXES, Scene
from datamodules.builtin import builtin_crops, builtin_scenes
from datamodules.scenes import find_scenes
from datamodules.zoomed import per_class
from experiments.schema import Config

_FEWEST_FOR_PROXY = 2  # one to train on and one to hold out
_FEWEST_FOR_CLASSIFIER = 20
_SET_ASIDE = 0.25
_BUILT_IN, _BUILT_IN_CROPS = "built-in photos", "crops of the same built-in photos"


@dataclass(frozen=True)
class Need:
    """The most training photos that a run can use. `by` and `way_out` word the message if too few are there."""

    images: int
    by: str
    way_out: str
    labelled: bool = False
    per_class: int | None = None


@dataclass(frozen=True)
class Inputs:
    """Both lists are in an order fixed by the seed. The sources are phrases for the summary."""

    attacked: list[Scene]
    training: list[Scene]
    label_source: str
    source: str
    training_source: str
    set_aside: int = 0
    unused_table: str | None = None

    def facts(self) -> dict[str, str]:
        return {"label_source": self.label_source, "data": self.source, "training_data": self.training_source}

    def notices(self) -> list[str]:
        found = []
        if self.source == _BUILT_IN:
            found.append("These are built-in photos. Give your own with --data.root=FOLDER.")
        if self.label_source == MODEL_LABELLED:
            found.append("The photos are model-labelled: each label is the model's own clean prediction.")
        if self.unused_table:
            found.append(f"{self.unused_table!r} was not read. If it holds the labels, name it as data.labels.")
        if self.training_source == _BUILT_IN_CROPS:
            found.append("Training used crops of the attacked photos, so it only demonstrates the stages.")
        if self.set_aside:
            found.append(
                f"{self.set_aside} of the {self.set_aside + len(self.attacked)} photos were set aside for training, "
                "and are not counted. Give others as data.train_root to attack them all."
            )
        return found


def content_key(scenes: list[Scene]) -> str:
    """Identify photos by name, content and labels, wherever their folder lies."""
    return digest(
        [(scene.name, _content(scene.path), scene.label, scene.target, scene.crop, scene.region) for scene in scenes]
    )


def _content(path: Path) -> str:
    try:
        status = path.stat()
        return _digest_once(path, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({describe(error)}).") from error


@cache
def _digest_once(path: Path, *version: int) -> str:
    return file_digest(path)


def gather_inputs(config: Config, classes: Classes, need: Need | None, suffixes: frozenset[str] = SUFFIXES) -> Inputs:
    data = config.data

    def shuffled(scenes: tuple[Scene, ...]) -> list[Scene]:
        return sorted(scenes, key=lambda scene: seed_for(config.seed, "order", scene.name))

    found = find_scenes(data.root, data.labels, classes, suffixes) if data.root else builtin_scenes()
    if config.kind != "isp" and any(scene.region for scene in found.scenes):
        raise InputError("data.labels: boxes serve ISP attacks only. Remove those columns, or crop the photos.")
    attacked = shuffled(found.scenes)
    source = "the user's photos" if data.root else _BUILT_IN
    inputs = Inputs(attacked, [], found.label_source, source, "nothing", unused_table=found.unused_table)
    if need is None:
        return inputs
    wanted, fewest = need.images, _FEWEST_FOR_CLASSIFIER if need.labelled else _FEWEST_FOR_PROXY
    if data.root is None and data.train_root is None:
        training = shuffled(builtin_crops().scenes)
        return replace(inputs, training=training[:wanted], training_source=_BUILT_IN_CROPS)

    if data.train_root:
        pool = find_scenes(data.train_root, data.train_labels if need.labelled else "model", classes, suffixes)
        training, training_source = shuffled(pool.scenes), "data.train_root"
    else:
        count = min(wanted, max(fewest, round(_SET_ASIDE * len(attacked))), len(attacked) - 1)
        pool, attacked, training = found, attacked[: len(attacked) - count], attacked[len(attacked) - count :]
        training_source = "a part set aside from data.root"
    training = per_class(training, need.per_class) if need.per_class else training
    taken = {_content(scene.path) for scene in attacked}
    separate = list(islice((scene for scene in training if _content(scene.path) not in taken), wanted))
    if len(separate) < fewest:
        raise InputError(
            f"{need.by} needs at least {fewest} photos besides the attacked ones, but {training_source} gives "
            f"{len(separate)}. Give other photos as data.train_root, or set {need.way_out}."
        )
    if need.labelled and pool.label_source == MODEL_LABELLED:
        raise InputError(f"{need.by} needs labels, but the photos in {data.train_root or data.root} have none.")
    if need.labelled and len({scene.label for scene in separate}) < 2:
        raise InputError(f"{need.by} needs two classes or more, but all training photos are {separate[0].label}.")
    set_aside = len(found.scenes) - len(attacked)
    return replace(inputs, attacked=attacked, training=separate, training_source=training_source, set_aside=set_aside)
