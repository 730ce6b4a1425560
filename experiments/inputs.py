"""Which photos a run attacks, and which it trains on. With the user's data, no photo is in both."""

from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

from camprobe.errors import InputError, describe
from camprobe.hashing import digest, file_digest, seed_for
from camprobe.photos import Scene
from datamodules.builtin import builtin_crops, builtin_scenes
from datamodules.scenes import MODEL_LABELLED, find_scenes
from experiments.schema import Config

_FEWEST_FOR_PROXY = 2  # one to train on and one to hold out
_FEWEST_FOR_CLASSIFIER = 20
_SET_ASIDE = 0.25


@dataclass(frozen=True)
class Inputs:
    """Both lists are in an order fixed by the seed. The sources are phrases for the summary."""

    attacked: list[Scene]
    training: list[Scene]
    label_source: str
    source: str
    training_source: str
    set_aside: int = 0


def content_key(scenes: list[Scene]) -> str:
    """Identify photos by name, content and labels, wherever their folder lies."""
    return digest([(scene.name, _content(scene.path), scene.label, scene.target, scene.box) for scene in scenes])


def _content(path: Path) -> str:
    try:
        status = path.stat()
        return _digest_once(path, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({describe(error)}).") from error


@cache
def _digest_once(path: Path, *version: int) -> str:
    return file_digest(path)


def gather_inputs(config: Config, classes: int, trains_proxy: bool) -> Inputs:
    data, finetunes = config.data, config.classifier.finetune != "none"
    wanted = max(config.proxy.images * trains_proxy, config.classifier.training.images * finetunes)
    fewest = _FEWEST_FOR_CLASSIFIER if finetunes else _FEWEST_FOR_PROXY

    def shuffled(scenes: tuple[Scene, ...]) -> list[Scene]:
        return sorted(scenes, key=lambda scene: seed_for(config.seed, "order", scene.name))

    found = find_scenes(data.root, data.labels, classes) if data.root else builtin_scenes()
    attacked = shuffled(found.scenes)
    source = "the user's photos" if data.root else "built-in photos"
    if not wanted:
        return Inputs(attacked, [], found.label_source, source, "nothing")
    if data.root is None and data.train_root is None:
        training = shuffled(builtin_crops().scenes)
        return Inputs(attacked, training[:wanted], found.label_source, source, "crops of the same built-in photos")

    if data.train_root:
        pool = find_scenes(data.train_root, data.train_labels if finetunes else "model", classes)
        training, training_source = shuffled(pool.scenes), "data.train_root"
    else:
        count = min(wanted, max(fewest, round(_SET_ASIDE * len(attacked))), len(attacked) - 1)
        pool, attacked, training = found, attacked[: len(attacked) - count], attacked[len(attacked) - count :]
        training_source = "a part set aside from data.root"
    taken = {_content(scene.path) for scene in attacked}
    separate = list(islice((scene for scene in training if _content(scene.path) not in taken), wanted))
    if len(separate) < fewest:
        needs = f"classifier.finetune={config.classifier.finetune}" if finetunes else "Training a proxy"
        raise InputError(
            f"{needs} needs at least {fewest} photos besides the attacked ones, but {training_source} gives "
            f"{len(separate)}. Give other photos as data.train_root, or set "
            f"{'classifier.finetune' if finetunes else 'proxy.kind'}=none."
        )
    if finetunes and pool.label_source == MODEL_LABELLED:
        raise InputError(
            f"classifier.finetune needs labels, but the photos in {data.train_root or data.root} have none."
        )
    if finetunes and len({scene.label for scene in separate}) < 2:
        raise InputError(
            f"classifier.finetune needs two classes or more, but all training photos are {separate[0].label}."
        )
    return Inputs(attacked, separate, found.label_source, source, training_source, len(found.scenes) - len(attacked))
