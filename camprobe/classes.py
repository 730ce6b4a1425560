"""A model's classes by index and name. timm ships ImageNet-1k's tables, so this works offline."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property

from timm.data import ImageNetInfo


@cache
def _imagenet() -> ImageNetInfo:
    return ImageNetInfo("imagenet-1k")


@dataclass(frozen=True)
class Classes:
    """A model with 1,000 classes and no `names` is taken to be ImageNet's."""

    count: int = 1000
    names: tuple[str, ...] = ()

    @property
    def are_imagenet(self) -> bool:
        return self.count == 1000 and not self.names

    def name(self, index: int) -> str:
        """Return a short name for display."""
        if self.are_imagenet:
            return _imagenet().index_to_description(index).split(",")[0]
        return self.names[index] if self.names else f"class {index}"

    def find(self, text: str) -> list[int]:
        """Return the classes with this name or WordNet id; "crane", for one, names two of ImageNet's."""
        return self._index.get(_loose(text), [])

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        spellings = [[name] for name in self.names]
        if self.are_imagenet:
            spellings = [
                [wordnet_id, *_imagenet().index_to_description(index).split(", ")]
                for index, wordnet_id in enumerate(_imagenet().label_names())
            ]
        classes = defaultdict(list)
        for index, names in enumerate(spellings):
            for key in set(map(_loose, names)):
                classes[key].append(index)
        return dict(classes)


IMAGENET = Classes()


def _loose(text: str) -> str:
    return text.casefold().replace("_", " ")
