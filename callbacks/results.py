"""`results.csv`: one row per image, victim and camera."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from itertools import chain
from pathlib import Path

from callbacks.tables import as_text, to_csv
from camprobe.cases import Row
from camprobe.files import write_atomic


def cells(row: Row) -> dict[str, object]:
    """Return a row as it stands in the file. A guarded image name is still a path to that image."""
    values = {key: value for key, value in asdict(row).items() if key != "capture" or value is not None}
    return values | {
        "image": as_text(row.image, "./"),
        "victim": as_text(row.victim),
        "camera": as_text(row.camera),
    }


def write_results(path: Path, kind: type[Row], rows: Iterable[Row], captures: bool = False) -> None:
    header: list[object] = [field.name for field in fields(kind) if captures or field.name != "capture"]
    write_atomic(path, to_csv(chain([header], (list(cells(row).values()) for row in rows))))
