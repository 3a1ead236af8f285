"""From text, or the rows of a sheet, to lines of cells."""

import csv
import io
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice

from hgm.errors import InputError, TooLargeError
from hgm.files.aligned import split_at_spaces, words_of
from hgm.files.numerals import Stored, is_numeral
from hgm.files.sheets import Record
from hgm.report.matrices import FORMULA_STARTS
from hgm.tables.table import MAX_CELLS

SEPARATORS = "\t;|,"
SAMPLE_LINES = 200  # enough to tell the separator by
_QUOTED = re.compile(r'("[\w.+-]*"[,;\s]*)+')


@dataclass(frozen=True)
class Line:
    number: int
    cells: list[str]
    is_quoted: bool = False  # every cell is in quotes that it does not need, as R writes labels


def lines_of_text(text: str) -> tuple[list[Line], str]:
    """The lines that hold something, and the separator between their cells."""
    if re.search(r"\|[^|\n]*\d {2,}\d", text):  # Stata draws bars round numbers that spaces set apart
        text = text.replace("|", " ")
    lines = list(text_lines(text))
    separator = _find_separator(list(islice(filter(re.compile(r"\d").search, lines), SAMPLE_LINES)))
    records = enumerate(split_at_spaces(lines), 1) if separator == " " else split(lines, separator)
    return tidy(records, {number for number, line in enumerate(lines, 1) if _QUOTED.fullmatch(line.strip())}), separator


def text_lines(text: str) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text.encode(errors="replace")), "utf-8")  # StringIO takes 4 bytes a character


def split(lines: Iterable[str], separator: str, strict: bool = True) -> Iterator[Record]:
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 0
    try:
        for cells in reader:
            yield number + 1, cells
            number = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {number + 1} has a quote that is stray or left open ({error})") from None


def clean(cell: str) -> str:
    if isinstance(cell, Stored):
        return cell
    text = " ".join(unicodedata.normalize("NFC", cell).split())
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text  # undoes csv_labels


def is_rule(cells: Iterable[str]) -> bool:
    """Whether the line is blank, or a rule such as |---|---|."""
    return all(re.fullmatch(r"([-=:+| ]{3,})?", cell) for cell in cells)


def tidy(records: Iterable[Record], quoted: Container[int] = (), pad: bool = False) -> list[Line]:
    """Drop blank lines, rules, and columns that are empty but for a title."""
    rows = {number: cells for number, raw in records if not is_rule(cells := list(map(clean, raw)))}
    filled = [[j for j, cell in enumerate(cells) if cell] for cells in rows.values()]
    used = sorted({j for row in filled if len(row) > 1 for j in row} or {j for row in filled for j in row})
    if len(rows) * len(used) > MAX_CELLS:
        raise TooLargeError(f"its {len(rows)} lines of {len(used)} cells are past the limit of {MAX_CELLS:,} cells")
    return [
        Line(number, [cells[j] if j < len(cells) else "" for j in used if pad or j < len(cells)], number in quoted)
        for number, cells in rows.items()
    ]


def _find_separator(lines: list[str]) -> str:
    """The separator that puts the most numbers side by side."""

    def score(rows: Iterable[list[str]]) -> int:
        runs = (groupby(filter(None, map(clean, cells)), is_numeral) for cells in rows)
        return sum(max((len(list(run)) for numeric, run in row if numeric), default=0) for row in runs)

    scores = {mark: score(cells for _, cells in split(lines, mark, False) if len(cells) > 1) for mark in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    # Spaces also split "dose 1". Only a comma can be inside a number, so the others need just half the score.
    return best if scores[best] * (1 if best == "," else 2) >= score(map(words_of, lines)) else " "
