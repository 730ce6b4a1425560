"""A CSV and the numbers in it, as people and spreadsheets really save them."""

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


def has_column(path: Path, name: str) -> bool:
    """Whether a file that may be anything is a table with this column."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(10_000).replace("\0", "")
    return bool(re.search(rf'(?:^|[,;\t|])[ "]*{name}[ "]*[,;\t|]|[,;\t|][ "]*{name}[ "]*$', start, re.I | re.M))


def _find_header(path: Path, lines: list[str], required: tuple[str, ...]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:50], 1):
        for separator in ",;\t|":
            columns = [cell.strip().strip('"').strip().lower() for cell in line.split(separator)]
            if set(required) <= set(columns):
                if doubled := [name for name in columns if name and columns.count(name) > 1]:
                    raise InputError(f"{path}, line {number}: the column {doubled[0]!r} appears twice.")
                return number, separator, columns
    first = next((line.strip()[:80] for line in lines if line.strip()), "")
    raise InputError(f"{path} has no header line with the columns {', '.join(required)}. It begins with {first!r}.")


def whole_number(text: str) -> int | None:
    """Read `7`, `007`, `7.0`, `7,00` or NumPy's `7.000000e+00`. Not `7.000`, which may be seven thousand."""
    number = None if re.fullmatch(r"[+-]?\d+\.\d{3}", text) else decimal(text)
    return int(number) if number is not None and number.is_integer() else None


def decimal(text: str, unit: str = "") -> float | None:
    """Read `1.4` or `1,4`, with or without a `unit` (a pattern) on either side. Not `1,400`, which is ambiguous."""
    number = r"[+-]?(?:\d{1,9}(?:\.\d*)?|\.\d+|\d{1,9},(?!\d{3}\b)\d+)(?:e[+-]?\d{1,2})?"
    match = re.fullmatch(rf"(?:{unit})?\s*({number})\s*(?:{unit})?", text, re.IGNORECASE)
    return float(match[1].replace(",", ".")) if match else None


def zoom_factor(text: str) -> float | None:
    """Read `1.4`, `1,4`, `1.4x` or `×1.4`."""
    factor = decimal(text.strip(), "x|×")
    return round(factor, 6) if factor is not None and 0.01 <= factor <= 1000 else None
