"""From the bytes of a text file or a workbook to lines of cells."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any

from hgm.errors import InputError, TooLargeError
from hgm.files.aligned import split_at_spaces, words_of
from hgm.files.numerals import Stored, is_numeral
from hgm.files.source import decode
from hgm.report.matrices import FORMULA_STARTS

MAX_CELLS = 1_000_000
_SAMPLE_LINES = 200  # enough to tell the separator by
_QUOTED = re.compile(r'("[\w.+-]*"[,;\s]*)+')
_ZIP_SIGNATURE = b"PK\x03\x04"


@dataclass(frozen=True)
class Line:
    number: int
    cells: list[str]
    is_quoted: bool = False  # every cell is in quotes that it does not need, as R writes labels


def read_lines(data: bytes | str, encoding: str | None, sheet: str | None) -> tuple[list[Line], str]:
    """The lines that hold something, and the separator between their cells."""
    if isinstance(data, bytes) and data.startswith(_ZIP_SIGNATURE):
        return _tidy(enumerate(_read_sheet(data, sheet), 1)), ""
    if sheet is not None:
        raise InputError("it is not an xlsx workbook, so --sheet does not apply")
    lines = list(io.StringIO(decode(data, encoding), newline=None))
    if any("\0" in line for line in lines):
        raise InputError("it is not text or xlsx; save it as one of those, or give its --encoding, such as utf-16-le")
    try:
        separator = _find_separator(list(islice(filter(re.compile(r"\d").search, lines), _SAMPLE_LINES)))
        rows = enumerate(split_at_spaces(lines), 1) if separator == " " else _split(lines, separator)
    except csv.Error as error:
        raise InputError(f"it is not readable as CSV: {error}") from None
    quoted = {number for number, line in enumerate(lines, 1) if _QUOTED.fullmatch(line.strip())}
    return [replace(line, is_quoted=line.number in quoted) for line in _tidy(rows)], separator


def _split(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, cells) for cells in reader]


def _find_separator(lines: list[str]) -> str:
    """The separator that puts the most numbers side by side."""

    def score(rows: Iterable[list[str]]) -> int:
        runs = (groupby(filter(None, map(_clean, cells)), is_numeral) for cells in rows)
        return sum(max((len(list(run)) for numeric, run in row if numeric), default=0) for row in runs)

    scores = {mark: score(cells for _, cells in _split(lines, mark) if len(cells) > 1) for mark in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    # Spaces also split "dose 1". Only a comma can be inside a number, so the others need just half the score.
    return best if scores[best] * (1 if best == "," else 2) >= score(map(words_of, lines)) else " "


def _clean(cell: str) -> str:
    if isinstance(cell, Stored):
        return cell
    text = " ".join(unicodedata.normalize("NFC", cell).split())
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text  # undoes csv_labels


def _tidy(rows: Iterable[tuple[int, list[str]]]) -> list[Line]:
    """Drop blank lines, rules such as |---|---|, and columns that are empty but for a title."""
    lines = [Line(number, list(map(_clean, cells))) for number, cells in rows]
    lines = [line for line in lines if not all(re.fullmatch(r"([-=:+| ]{3,})?", cell) for cell in line.cells)]
    filled = [[j for j, cell in enumerate(line.cells) if cell] for line in lines]
    used = {j for row in filled if len(row) > 1 for j in row} or {j for row in filled for j in row}
    return [Line(line.number, [cell for j, cell in enumerate(line.cells) if j in used]) for line in lines]


def _read_sheet(data: bytes, name: str | None) -> list[list[str]]:
    try:
        import openpyxl
    except ImportError:
        raise InputError("reading xlsx needs openpyxl: pip install 'hgm-tables[xlsx]'") from None
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = {sheet.title: _values(sheet) for sheet in book.worksheets if name in (None, sheet.title)}
    except TooLargeError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"it is not a readable xlsx workbook ({error})") from None
    filled = [title for title, rows in sheets.items() if any(is_numeral(cell) for row in rows for cell in row)]
    if len(filled) > 1 or not sheets:
        raise InputError(f"choose one of its sheets with --sheet: {', '.join(map(repr, book.sheetnames))}")
    return sheets[filled[0]] if filled else next(iter(sheets.values()))


def _values(sheet: Any) -> list[list[str]]:
    def text(value: Any) -> str:
        return Stored(value) if type(value) in (int, float) else "" if value is None else str(value)

    sheet.reset_dimensions()  # some programs record a wrong size
    rows, size = [], 0
    for row in sheet.values:
        rows.append(list(map(text, row)))
        if (size := size + len(row)) > MAX_CELLS:
            raise TooLargeError(f"sheet {sheet.title!r} is past the limit of {MAX_CELLS:,} cells")
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]
