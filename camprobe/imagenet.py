"""ImageNet-1k's classes by index, WordNet id and name. timm ships the tables, so this works offline."""

from collections import defaultdict
from functools import cache

from timm.data import ImageNetInfo

CLASSES = 1000


@cache
def _info() -> ImageNetInfo:
    return ImageNetInfo("imagenet-1k")


@cache
def _index() -> dict[str, list[int]]:
    classes = defaultdict(list)
    for index, wordnet_id in enumerate(_info().label_names()):
        for key in {wordnet_id, *_info().index_to_description(index).lower().split(", ")}:
            classes[key].append(index)
    return dict(classes)


def find_classes(text: str) -> list[int]:
    """Return the classes with this WordNet id or name; "crane", for one, names two."""
    return _index().get(text.lower().replace("_", " "), [])


def class_name(index: int, classes: int) -> str:
    """Return a short name for display. Only a model with 1,000 classes is taken to be ImageNet's."""
    return _info().index_to_description(index).split(",")[0] if classes == CLASSES else f"class {index}"
