"""The user's zoom series: photos of one subject at several zoom settings, from a CSV or from EXIF data."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import mode
from typing import Literal

from camprobe.classes import IMAGENET, Classes
from camprobe.errors import InputError
from camprobe.labels import MODEL_LABELLED
from camprobe.photos import Scene
from camprobe.zoom.exif import zoom_factors
from camprobe.zoom.series import Series
from datamodules.folder import PhotoFolder
from datamodules.scenes import class_index, find_scenes, labels_file
from datamodules.table import decimal, has_column, read_table, zoom_factor

_Place = tuple[str, str, str]
_UNITS = {"distance": ("m", " m"), "angle": ("°|º|deg(?:rees)?", "°")}


@dataclass(frozen=True)
class SeriesSet:
    series: tuple[Series, ...]
    label_source: str
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Shot:
    scene: Scene
    place: _Place
    zoom: float | None = None


def find_table(root: Path) -> Path | None:
    """Return the CSV in `root` that has a column `object` or `zoom`, whatever it is called."""
    tables = sorted(path for path in root.glob("[!.]*") if path.suffix.lower() in (".csv", ".tsv"))
    found = [path for path in tables if has_column(path, "object") or has_column(path, "zoom")]
    if len(found) > 1:
        raise InputError(f"Both {found[0]} and {found[1].name} describe zoom series. Choose one as zoom.series.")
    return found[0] if found else None


def find_series(
    root: Path,
    table: Path | None,
    labels: Path | Literal["model"] | None = None,
    classes: Classes = IMAGENET,
    focal_length: float | None = None,
    lone_zoom: float | None = None,
) -> SeriesSet:
    """With no `table`, each folder is one series. A zoom that no table gives comes from the photo's EXIF data.

    One photo alone cannot tell which focal length is 1×, so it takes `lone_zoom` if that is given.
    """
    if table:
        shots, source = _from_table(root, table, labels, classes)
    else:
        found = find_scenes(root, labels, classes)
        shots = [_Shot(scene, (scene.name.rpartition("/")[0] or ".", "", "")) for scene in found.scenes]
        source = found.label_source
    groups = defaultdict(list)
    for shot in shots:
        groups[", ".join(filter(None, shot.place))].append(shot)
    for members in groups.values():
        if len(members) == 1 and members[0].zoom is None and not focal_length:
            members[0] = replace(members[0], zoom=lone_zoom)
    unstated = {name: group for name, group in groups.items() if any(shot.zoom is None for shot in group)}
    for name, members in unstated.items():
        if any(shot.zoom for shot in members):
            lacking = next(shot.scene.name for shot in members if shot.zoom is None)
            raise InputError(f"{table}: {lacking} has no zoom, though other photos of the series {name!r} have one.")
    exif = zoom_factors([shot.scene.path for group in unstated.values() for shot in group], focal_length)
    units = ", ".join(f"{unit:g} mm" for unit in sorted({unit for _, unit in exif.values()}))
    series = [
        _joined(name, [replace(shot, zoom=shot.zoom or exif[shot.scene.path][0]) for shot in members])
        for name, members in sorted(
            groups.items(), key=lambda group: [(decimal(part, "m|°") or 0, part) for part in group[1][0].place]
        )
    ]
    notices = [f"Zoom factors come from EXIF data, with {units} as 1×. zoom.focal_length sets that."] if exif else []
    return SeriesSet(tuple(series), source, tuple(notices))


def expected_settings(series: tuple[Series, ...]) -> tuple[float, ...]:
    """Return every setting that some series has, and a lone one that all skipped in an even run."""
    known = sorted({zoom for each in series for zoom in each.shots})
    gaps = [round(after - before, 6) for before, after in pairwise(known)]
    if not gaps or gaps.count(step := mode(sorted(gaps))) < 0.6 * len(gaps):
        return tuple(known)
    skipped = (round(zoom + step, 6) for zoom, gap in zip(known, gaps, strict=False) if abs(gap - 2 * step) < 1e-6)
    return tuple(sorted({*known, *skipped}))


def _from_table(
    root: Path, table: Path, labels: Path | Literal["model"] | None, classes: Classes
) -> tuple[list[_Shot], str]:
    folder, shots, objects = PhotoFolder(root), dict[str, _Shot](), dict[str, str]()
    rows = list(read_table(table, ("image", "object")))
    for column in rows[0][1] if rows else ():
        if (meant := next((name for name in ("zoom", *_UNITS) if name in column), column)) not in rows[0][1]:
            raise InputError(f"{table}: the column {column!r} must be called just {meant!r}.")
    distances, angles = (_measures(table, rows, column) for column in _UNITS)
    for (line, cells), distance, angle in zip(rows, distances, angles, strict=True):
        where = f"{table}, line {line}"
        name = folder.find(cells["image"], where)
        zoom = zoom_factor(cells.get("zoom", ""))
        if zoom is None and cells.get("zoom"):
            raise InputError(f"{where}: the zoom {cells['zoom']!r} is not a factor such as 1.4, 1,4 or 1.4x.")
        if not cells["object"]:
            raise InputError(f"{where}: {name} has no object.")
        label = class_index(cells["label"], classes, f"{where}: the label") if cells.get("label") else None
        words = " ".join("".join(letter if letter.isprintable() else " " for letter in cells["object"]).split())
        shot = _Shot(
            Scene(name, root / name, label), (objects.setdefault(words.casefold(), words), distance, angle), zoom
        )
        if shots.setdefault(name, shot) != shot:
            raise InputError(f"{where}: {name} is listed before with other values.")
    if not shots:
        raise InputError(f"{table} lists no image.")
    return _labelled(list(shots.values()), root, table, labels, classes)


def _labelled(
    shots: list[_Shot], root: Path, table: Path, labels: Path | Literal["model"] | None, classes: Classes
) -> tuple[list[_Shot], str]:
    """A label comes from its row, `labels`, another row of the same object, or the object's ImageNet name."""
    if labels is None and labels_file(root) != table:
        labels = labels_file(root)
    listed = {s.name: s.label for s in find_scenes(root, labels, classes).scenes} if isinstance(labels, Path) else {}
    given = [listed.get(shot.scene.name, shot.scene.label) for shot in shots]
    by_object: dict[str, set[int | None]] = defaultdict(set)
    for shot, label in zip(shots, given, strict=True):
        by_object[shot.place[0]] |= {label} - {None}
    found = []
    for shot, label in zip(shots, given, strict=True):
        named = classes.find(shot.place[0])
        choices = [label] if label is not None else list(by_object[shot.place[0]] or named)
        found.append(choices[0] if len(choices) == 1 and labels != "model" else None)
    if None in found and set(found) != {None}:
        raise InputError(
            f"{table}: the object {shots[found.index(None)].place[0]!r} names no single class, though others do. "
            "Give it one in a column `label`."
        )
    labelled = [replace(s, scene=replace(s.scene, label=label)) for s, label in zip(shots, found, strict=True)]
    return labelled, MODEL_LABELLED if None in found else "csv"


def _measures(table: Path, rows: list[tuple[int, dict[str, str]]], column: str) -> list[str]:
    """Spell `6`, `6m` and `6,0 m` alike, so that they are one series. A column may also hold words alone."""
    (unit, suffix), texts = _UNITS[column], [cells.get(column, "") for _, cells in rows]
    numbers = [decimal(text, unit) for text in texts]
    if None in numbers and set(numbers) != {None}:
        odd = numbers.index(None)
        raise InputError(
            f"{table}, line {rows[odd][0]}: the {column} {texts[odd]!r} is not a number, as the others are."
        )
    return [text.casefold() if n is None else f"{n + 0.0:g}{suffix}" for text, n in zip(texts, numbers, strict=True)]


def _joined(name: str, shots: list[_Shot]) -> Series:
    by_zoom: dict[float, Scene] = {}
    for shot in shots:
        assert shot.zoom is not None
        if (first := by_zoom.setdefault(shot.zoom, shot.scene)) != shot.scene:
            raise InputError(
                f"The series {name!r} has the setting {shot.zoom:g}× twice: {first.name} and {shot.scene.name}."
            )
    labels = {shot.scene.label for shot in shots}
    if len(labels) > 1:
        raise InputError(f"The photos of the series {name!r} have different labels: {sorted(map(str, labels))}.")
    return Series(name, labels.pop(), dict(sorted(by_zoom.items())), shots[0].place)
