"""A CSV of `image,label[,target]`, as people and spreadsheets really save it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from camprobe.errors import InputError, describe


def read_table(path: Path, required: tuple[str, ...]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line number and cells by lower-case column name.

    The header is the first line that names the `required` columns, with any usual separator.
    Lines above it, empty rows, repeats of the header and comment lines are passed over.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read ({describe(error)}).") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    lines = io.StringIO(text).readlines()
    start, separator, columns = _find_header(path, lines, required)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=False)
    try:
        for raw_cells in reader:
            cells, line = [cell.strip() for cell in raw_cells], start + reader.line_num
            comment = cells and cells[0].startswith("#") and not any(cells[1:])
            if not any(cells) or comment or [cell.lower() for cell in cells] == columns:
                continue
            if any(cells[len(columns) :]):
                raise InputError(f"{path}, line {line}: {len(cells)} cells, but the header has {len(columns)}.")
            yield line, dict(zip(columns, cells + [""] * len(columns), strict=False))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}.") from error


def _find_header(path: Path, lines: list[str], required: tuple[str, ...]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:50], 1):
        for separator in ",;\t|":
            columns = [cell.strip().strip('"').strip().lower() for cell in line.split(separator)]
            if set(required) <= set(columns):
                if doubled := [name for name in columns if name and columns.count(name) > 1]:
                    raise InputError(f"{path}, line {number}: the column {doubled[0]!r} appears twice.")
                return number, separator, columns
    raise InputError(f"{path} has no header line with the columns {', '.join(required)}.")


def whole_number(text: str) -> int | None:
    """Read `7`, `007`, `7.0` or `7,00`. Not `7.000`, which may be seven thousand."""
    match = re.fullmatch(r"([+-]?\d{1,9})(?:[.,]0{1,2})?", text)
    return int(match[1]) if match else None
