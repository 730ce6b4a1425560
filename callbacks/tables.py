"""A table of plain text, written as Markdown, CSV and LaTeX, or shown in the terminal. Text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from camprobe.files import write_atomic
from camprobe.rates import paired_difference

_FORMULA_START = ("=", "+", "-", "@", "\t", "\r", "\n", " ")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "×": r"$\times$",
        "−": "$-$",
        "–": "--",
    }
)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""

    def save(self, folder: Path, name: str) -> None:
        write_atomic(folder / f"{name}.md", self.markdown())
        write_atomic(folder / f"{name}.tex", self.latex())
        write_atomic(folder / f"{name}.csv", to_csv([self.header, *self.rows]))

    def markdown(self) -> str:
        lines = [" | ".join(map(_markdown, row)) for row in (self.header, *self.rows)]
        lines.insert(1, " | ".join(["---"] * len(self.header)))
        grid = "".join(f"| {line} |\n" for line in lines)
        return f"**{_markdown(self.title)}**\n\n{grid}\n{_markdown(self.caption)}\n"

    def latex(self) -> str:
        # The empty group keeps a leading [ or * from being read as an option of the line break before it.
        header, *rows = (f"{{}}{' & '.join(map(_latex, row))} \\\\" for row in (self.header, *self.rows))
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\begin{{tabular}}{{l{'c' * (len(self.header) - 1)}}}",
            r"\hline",
            header,
            r"\hline",
            *rows,
            r"\hline",
            r"\end{tabular}",
            rf"\caption{{{_latex(self.title)}. {_latex(self.caption)}}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def show(self) -> None:
        grid = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for name in self.header:
            grid.add_column(_plain(name), overflow="fold")
        for row in self.rows:
            grid.add_row(*map(_plain, row))
        console = Console(highlight=False)
        if not console.is_terminal:
            console.width = 160
        console.print(Text(f"\n{_one_line(self.title)}", "bold"), grid, _plain(self.caption), sep="\n")


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def as_text(cell: str, guard: str = "'") -> str:
    """Put `guard` before a cell that a spreadsheet would run as a formula."""
    return guard + cell if cell.startswith(_FORMULA_START) else cell


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _plain(text: str) -> Text:
    return Text(_one_line(text))


def _markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*|$~#!]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])", r"\\\g<0>", _one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def in_points(pairs: list[tuple[bool, bool]], captures: int = 1) -> str:
    """Word the change from the first rate to the second, with its interval."""
    difference, low, high = paired_difference(pairs, captures)
    word = "up" if difference > 0 else "down" if difference < 0 else "level,"
    return f"{word} {100 * abs(difference):.1f} [{100 * low:+.1f}, {100 * high:+.1f}]"
