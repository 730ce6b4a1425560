"""`results.csv`: one row per image, victim and camera."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from itertools import chain
from pathlib import Path

from callbacks.tables import as_text, to_csv
from camprobe.cases import Row, Verdict
from camprobe.files import write_atomic

COLUMNS = tuple(field.name for field in fields(Row))


def cells(row: Row) -> dict[str, object]:
    """Return a row as it stands in the file. A guarded image name is still a path to that image."""
    return asdict(row) | {
        "image": as_text(row.image, "./"),
        "victim": as_text(row.victim),
        "camera": as_text(row.camera),
    }


def write_results(path: Path, verdicts: Iterable[Verdict]) -> None:
    rows: Iterator[list[object]] = (list(cells(row).values()) for verdict in verdicts for row in verdict.rows)
    write_atomic(path, to_csv(chain([COLUMNS], rows)))
