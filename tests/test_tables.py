import csv
import io
import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from callbacks.tables import Table, to_csv
from camprobe.files import safe_name

names = st.text("ab =+-@<>&%$#_{}\\|*`[]():!~^\"',;./é", min_size=1, max_size=12)


@given(names)
def test_a_csv_cell_is_never_a_formula_and_loses_nothing(name):
    ((cell, number),) = csv.reader(io.StringIO(to_csv([[name, -1]])))
    assert cell in (name, f"'{name}") and cell.lstrip()[:1] not in tuple("=+-@") and number == "-1"


@given(names.map(str.strip).filter(bool))
def test_a_markdown_reader_shows_the_name_itself(name):
    tokens = MarkdownIt("commonmark").enable("table").parse(Table("t", ["h", "i"], [[name, "z"]]).markdown())
    cell, last = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "td_open"]
    assert [(child.type, child.content) for child in cell.children] == [("text", name)] and last.content == "z"


@given(names)
def test_latex_gets_no_live_character(name):
    line = Table("t", ["h"], [[name]]).latex().splitlines()[6].removeprefix("{}").removesuffix(r" \\")
    assert not re.search(r"[\\&%$#_{}~^<>|]", re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]", "", line))


@given(st.text(max_size=300), st.text(max_size=300))
def test_file_names_are_plain_short_and_distinct(first, second):
    assert re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", safe_name(first))
    for other in (second, first.swapcase(), safe_name(first)):
        assert (safe_name(first).lower() == safe_name(other).lower()) == (first == other)
