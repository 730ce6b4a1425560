"""`results.csv`: one row per image, victim and camera."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path

from callbacks.tables import as_text, to_csv
from camprobe.cases import Row
from camprobe.files import write_atomic


def cells(row: Row) -> dict[str, object]:
    """Return a row as it stands in the file. A guarded image name is still a path to that image."""
    unused = [*["capture"] * (row.capture is None), *["epsilon", "found_by"] * (row.found_by is None)]
    values = {key: value for key, value in asdict(row).items() if key not in unused}
    return values | {
        "image": as_text(row.image, "./"),
        "victim": as_text(row.victim),
        "camera": as_text(row.camera),
    }


def write_results(path: Path, kind: type[Row], rows: Iterable[Row]) -> None:
    table = list(map(cells, rows))
    header = list(table[0]) if table else [field.name for field in fields(kind) if not field.kw_only]
    write_atomic(path, to_csv([header, *(list(row.values()) for row in table)]))
