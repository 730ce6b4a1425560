"""`--verify`: judge a run's saved examples again, and compare that with its rows and its summary."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from callbacks.results import cells
from callbacks.studies.standing import Standing
from camprobe.cases import Verdict
from camprobe.errors import InputError, describe
from camprobe.store import RunStore
from experiments.config import Overrides, flatten
from experiments.kinds import kind_of
from experiments.stored_cameras import rescore_direct
from experiments.stored_run import StoredRun, runs_in
from lightning_modules.metrics import RateSet, RateTable

# Another batch size or device rounds differently. All other columns must be equal.
_TOLERANCES = dict.fromkeys(("clean_confidence", "confidence", "prediction_confidence", "rgb_mean"), 1e-3) | {
    "rgb_linf": 0.005,
    "linf": 1e-9,
    "epsilon": 1e-9,
}
_KEY = ("image", "victim", "camera", "capture")
_Rows = dict[tuple[str, ...], list[tuple[str, dict[str, str]]]]


def verify(folder: Path, overrides: Overrides = ()) -> int:
    """Print every difference, and return the exit status."""
    total = 0
    for path in runs_in(folder):
        run = StoredRun.open(path, overrides)
        found = 0
        for difference in differences(run):
            print(f"{path}: {difference}")
            found += 1
        cases = run.summary["success_rate"]["total"] // run.summary.get("captures", 1)
        print(f"{path}: " + (f"{found} differences." if found else f"all {cases} cases agree with the saved examples."))
        total += found
    return int(total > 0)


def differences(run: StoredRun) -> Iterator[str]:
    kind, config = kind_of(run.config), run.config
    table, names = kind.rate_table(config), ["results.csv", *["transfer.csv"] * (config.kind == "zoom")]
    yield from _table_differences([run.folder / name for name in names], kind.rescore(run), table)
    counted: dict[str, Any] = asdict(table.compute()) | {"images": run.records.counts(), "amplification": {}}
    for victim in config.victims if config.amplification else ():
        direct, path = RateTable([victim], [victim]), RunStore(run.folder).direct(victim).folder / "results.csv"
        yield from _table_differences([path], rescore_direct(run, victim), direct)
        counted["amplification"][victim] = {"direct_success_rate": asdict(direct.compute().success_rate)}
    if config.min_epsilon:
        store = RunStore(run.folder)
        entries = {victim: Standing.of(store, list(store.verdicts(victim))).entry() for victim in config.victims}
        counted["min_epsilon"] = {"cameras": entries}
    stated = dict(flatten(run.summary))
    for key, value in flatten(counted):
        if not _equal(stated.get(key), value, 1e-9):
            yield f"summary.json says {key} is {stated.get(key)}, but the saved examples give {value}"


def _table_differences(paths: list[Path], verdicts: Iterator[Verdict | str], table: RateSet) -> Iterator[str]:
    """Compare the files' rows with the verdicts, which `table` counts."""
    reported: _Rows = defaultdict(list)
    for path in paths:
        _read_rows(path, reported)
    for verdict in verdicts:
        if isinstance(verdict, str):
            yield verdict
        else:
            table.update([verdict])
            yield from _row_differences(verdict, reported)
    for key, rows in reported.items():
        yield f"{rows[0][0]} ({_named(key)}) matches no case that could be scored"


def _row_differences(verdict: Verdict, reported: _Rows) -> Iterator[str]:
    """Compare the verdict's rows with the reported ones, which are thereby used up."""
    for found in map(cells, verdict.rows):
        key = tuple(str(found.get(column, "")) for column in _KEY)
        rows = reported.pop(key, [])
        if len(rows) != 1:
            yield f"results.csv has {len(rows)} rows for {_named(key)}"
        for place, row in rows:
            if wrong := [c for c in found if not _equal(row.get(c), found[c], _TOLERANCES.get(c, 0))]:
                details = "; ".join(f"{c} is {row.get(c)}, but scoring again gives {found[c]}" for c in wrong)
                yield f"{place} ({_named(key)}): {details}"


def _equal(stated: Any, found: object, tolerance: float) -> bool:
    if not isinstance(found, int | float):
        return stated in ("", None) if found is None else stated == found
    try:
        return math.isclose(float(stated), found, rel_tol=0, abs_tol=tolerance)
    except TypeError, ValueError:
        return False


def _named(key: tuple[str, ...]) -> str:
    return ", ".join(f"{column} {value!r}" for column, value in zip(_KEY, key, strict=True) if value)


def _read_rows(path: Path, rows: _Rows) -> None:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            if not set(_KEY[:3]) <= set(reader.fieldnames or ()):
                raise InputError(f"{path} lacks its comma-separated header. Resuming the run writes it again.")
            for row in reader:
                rows[tuple(row.get(column, "") for column in _KEY)].append((f"{path.name} line {reader.line_num}", row))
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read ({describe(error)}).") from error
