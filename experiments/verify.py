"""`--verify`: judge a run's saved examples again, and compare that with its rows and its summary."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from callbacks.results import COLUMNS, cells
from camprobe.camera import Camera
from camprobe.cases import Subject, Verdict
from camprobe.errors import InputError, describe
from camprobe.judge import judge
from experiments.config import Overrides, flatten
from experiments.stored_run import StoredRun, runs_in
from lightning_modules.metrics import RateTable

# Another batch size or device rounds differently. All other columns must be equal.
_TOLERANCES = dict.fromkeys(("clean_confidence", "confidence", "prediction_confidence", "rgb_mean"), 1e-3) | {
    "rgb_linf": 0.005,
    "linf": 1e-9,
}
_KEY = ("image", "victim", "camera")
_Rows = dict[tuple[str, ...], list[tuple[int, dict[str, str]]]]


def verify(folder: Path, overrides: Overrides = ()) -> int:
    """Print every difference, and return the exit status."""
    total = 0
    for path in runs_in(folder):
        run = StoredRun.open(path, overrides)
        found = 0
        for difference in differences(run):
            print(f"{path}: {difference}")
            found += 1
        cases = run.summary["success_rate"]["total"]
        print(f"{path}: " + (f"{found} differences." if found else f"all {cases} cases agree with the saved examples."))
        total += found
    return int(total > 0)


def differences(run: StoredRun) -> Iterator[str]:
    store, config, cameras = run.store, run.config, list(run.cameras().values())
    reported = _read_rows(store.folder / "results.csv")
    table = RateTable(config.victims, list(config.isps))
    selection = store.selection()
    if selection is None:
        raise InputError(f"{store.folder} has no manifest.json.")
    for image in selection.attacked:
        subject = None
        for victim in config.victims:
            try:
                subject = subject or _classified_again(store.subject(image), cameras)
                (verdict,) = judge(cameras, [subject], [store.attempt(image, victim)], victim, config.attack.epsilon)
            except (InputError, ValueError) as error:
                yield f"image {image!r}, victim {victim!r} cannot be scored: {error}"
                continue
            table.update([verdict])
            yield from _row_differences(verdict, reported)
    for key, rows in reported.items():
        yield f"results.csv line {rows[0][0]} ({_named(key)}) matches no case that could be scored"
    counted: dict[str, Any] = asdict(table.compute()) | {
        "images": {"seen": selection.seen, "attacked": len(selection.attacked)}
    }
    stated = dict(flatten(run.summary))
    for path, value in flatten(counted):
        if not _equal(stated.get(path), value, 1e-9):
            yield f"summary.json says {path} is {stated.get(path)}, but the saved examples give {value}"


def _classified_again(subject: Subject, cameras: Sequence[Camera]) -> Subject:
    return replace(
        subject,
        clean={camera.name: camera.probabilities(camera.capture(subject.raw))[0] for camera in cameras},
    )


def _row_differences(verdict: Verdict, reported: _Rows) -> Iterator[str]:
    """Compare the verdict's rows with the reported ones, which are thereby used up."""
    for found in map(cells, verdict.rows):
        key = tuple(str(found[column]) for column in _KEY)
        rows = reported.pop(key, [])
        if len(rows) != 1:
            yield f"results.csv has {len(rows)} rows for {_named(key)}"
        for line, row in rows:
            if wrong := [c for c in COLUMNS if not _equal(row.get(c), found[c], _TOLERANCES.get(c, 0))]:
                details = "; ".join(f"{c} is {row.get(c)}, but scoring again gives {found[c]}" for c in wrong)
                yield f"results.csv line {line} ({_named(key)}): {details}"


def _equal(stated: Any, found: object, tolerance: float) -> bool:
    if not isinstance(found, int | float):
        return stated == found
    try:
        return math.isclose(float(stated), found, rel_tol=0, abs_tol=tolerance)
    except (TypeError, ValueError):
        return False


def _named(key: tuple[str, ...]) -> str:
    return ", ".join(f"{column} {value!r}" for column, value in zip(_KEY, key, strict=True))


def _read_rows(path: Path) -> _Rows:
    rows: _Rows = defaultdict(list)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            if not set(_KEY) <= set(reader.fieldnames or ()):
                raise InputError(f"{path} lacks its comma-separated header. Resuming the run writes it again.")
            for row in reader:
                rows[tuple(row[column] for column in _KEY)].append((reader.line_num, row))
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read ({describe(error)}).") from error
    return rows
