"""The user's photos and their labels: from a CSV, class folders, or WordNet ids in file names."""

import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal

from camprobe.classes import IMAGENET, Classes
from camprobe.errors import InputError
from camprobe.labels import MODEL_LABELLED
from camprobe.photos import SUFFIXES, Scene
from datamodules.folder import PhotoFolder
from datamodules.table import decimal, read_table, whole_number

_BOX_COLUMNS = ("left", "top", "right", "bottom"), ("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2")
_WORDNET_ID = re.compile(r"(?<![a-z0-9])n\d{8}(?!\d)", re.IGNORECASE)


@dataclass(frozen=True)
class SceneSet:
    """Photos, and where their labels came from. `unused_table` is a CSV that lies beside unlabelled photos."""

    scenes: tuple[Scene, ...]
    label_source: str
    unused_table: str | None = None


def find_scenes(
    root: Path,
    labels: Path | Literal["model"] | None = None,
    classes: Classes = IMAGENET,
    suffixes: frozenset[str] = SUFFIXES,
) -> SceneSet:
    """List the photos under `root`. With `labels="model"`, or where none are found, they stay unlabelled."""
    folder = PhotoFolder(root, suffixes)
    names = folder.names
    labels = labels or labels_file(root)
    if isinstance(labels, Path):
        return SceneSet(_from_table(folder, labels, classes), "csv")
    if labels is None:
        in_folders = {name: _folder_class(name, classes) for name in names}
        in_names = {name: match[0] if (match := _WORDNET_ID.search(Path(name).name)) else None for name in names}
        for source, texts in (("class folders", in_folders), ("file names", in_names)):
            if any(texts.values()):
                return SceneSet(_from_paths(root, texts, source, classes), source)
    tables = (path for path in sorted(root.iterdir()) if path.suffix.lower() == ".csv" and path.is_file())
    unused = None if labels == "model" else next((path.name for path in tables), None)
    return SceneSet(tuple(Scene(name, root / name) for name in names), MODEL_LABELLED, unused)


def labels_file(root: Path) -> Path | None:
    """Return the folder's `labels.csv`, in any letter case."""
    return min((path for path in root.iterdir() if path.name.lower() == "labels.csv"), default=None)


def _folder_class(name: str, classes: Classes) -> str | None:
    """Return the outermost folder whose name could be a class."""
    for folder in name.split("/")[:-1]:
        named = classes.find(folder)
        if match := _WORDNET_ID.search(folder):
            return match[0]
        if folder.isdecimal() or named:
            return folder
    return None


def _from_paths(root: Path, texts: dict[str, str | None], source: str, classes: Classes) -> tuple[Scene, ...]:
    way_out = "Give a CSV as data.labels, or set data.labels=model to use the model's own predictions."
    scenes = []
    for name, text in texts.items():
        if text is None:
            raise InputError(f"{root / name} has no class, though the {source} give other photos one. {way_out}")
        try:
            scenes.append(Scene(name, root / name, class_index(text, classes, f"{root / name}: the class")))
        except InputError as error:
            raise InputError(f"{error} {way_out}") from None
    return tuple(scenes)


def _from_table(folder: PhotoFolder, table: Path, classes: Classes) -> tuple[Scene, ...]:
    scenes: dict[str, Scene] = {}
    for line, cells in read_table(table, ("image", "label")):
        where = f"{table}, line {line}"
        name = folder.find(cells["image"], where)
        label = class_index(cells["label"], classes, f"{where}: the label")
        target = class_index(cells["target"], classes, f"{where}: the target") if cells.get("target") else None
        if target == label:
            raise InputError(f"{where}: the target equals the label, {label}, so there is nothing to attack.")
        scene = Scene(name, folder.root / name, label, target, region=_region(cells, where))
        if scenes.setdefault(name, scene) != scene:
            raise InputError(f"{where}: {name} is listed before with another label, target or box.")
    if not scenes:
        raise InputError(f"{table} lists no image.")
    return tuple(scenes[name] for name in sorted(scenes))


def _region(cells: dict[str, str], where: str) -> tuple[float, float, float, float] | None:
    edges = next((names for names in _BOX_COLUMNS if cells.keys() >= set(names)), ())
    if not edges and (odd := cells.keys() & {"box", "bbox", "x", "x_min", *chain(*_BOX_COLUMNS)}):
        raise InputError(f"{where}: the column {min(odd)!r} looks like a box, which needs left, top, right and bottom.")
    texts = [cells[edge] for edge in edges]
    if not any(texts):
        return None
    left, top, right, bottom = map(decimal, texts)
    if left is None or top is None or right is None or bottom is None or not (0 <= left < right and 0 <= top < bottom):
        raise InputError(f"{where}: a box needs the numbers left < right and top < bottom, not {', '.join(texts)}.")
    return left, top, right, bottom


def class_index(text: str, classes: Classes, subject: str) -> int:
    number = None if classes.names and classes.find(text) else whole_number(text)
    if number is not None:
        if not 0 <= number < classes.count:
            hint = " If the labels are 1-based, lower them by one." if number == classes.count else ""
            raise InputError(f"{subject} {number} is outside the model's classes, 0 to {classes.count - 1}.{hint}")
        return number
    found = classes.find(text)
    if len(found) > 1:
        raise InputError(f"{subject} {text!r} names the classes {' and '.join(map(str, found))}. Use the index.")
    if not found:
        raise InputError(f"{subject} {text!r} is not an index, a WordNet id or a name of this model's classes.")
    return found[0]
