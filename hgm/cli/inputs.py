"""From arguments to a table, margins and odds."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import hgm
from hgm.errors import InputError

if TYPE_CHECKING:
    from hgm.files.source import Source
    from hgm.files.table import Table
    from hgm.tables.labels import LabelledSums, Labels

STANDARD_INPUT = "-"


@dataclass
class Inputs:
    source: str | None = None
    rows: str | None = None
    cols: str | None = None
    p: str | None = None
    p_sheet: str | None = None
    labels: str | None = None
    form: str | None = None
    totals: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.source is None and (self.rows is None or self.cols is None):
            raise InputError("give a table, or both --rows and --cols")
        if self.source is not None and (self.rows is not None or self.cols is not None):
            raise InputError(f"give a table ({self.source}) or --rows and --cols, not both")
        if self.source == self.p == STANDARD_INPUT:
            raise InputError("the table and the odds cannot both come from standard input")

    @cached_property
    def table(self) -> "Table":
        if self.source is None:
            raise InputError("that needs a table, not only --rows and --cols")
        if not os.path.isfile(self.source) and self.source in hgm.table_names():
            return hgm.load_table(self.source)
        layout: dict[str, Any] = {"labels": self.labels, "form": self.form, "totals": self.totals, "sheet": self.sheet}
        return hgm.read_table(as_source(self.source), decimal=self.decimal, encoding=self.encoding, **layout)

    @cached_property
    def margins(self) -> tuple[Sequence[Any], Sequence[Any]]:
        if self.rows is None or self.cols is None:
            return _whole(self.table.row_sums, "row"), _whole(self.table.col_sums, "column")
        return split_list(self.rows, "--rows"), split_list(self.cols, "--cols")

    @cached_property
    def odds(self) -> "Table | list[list[str]] | None":
        return None if self.p is None else self.matrix(self.p, "--p", self.p_sheet)

    @cached_property
    def names(self) -> "Labels":
        """The labels of the table, or else of the odds, or else numbers."""
        from hgm.tables.labels import align_odds

        return align_odds(*self.margins, self.odds)[1]

    def matrix(self, argument: str, flag: str, sheet: str | None = None) -> "Table | list[list[str]]":
        """Numbers for the cells of the table, written in the argument or in the file that it names."""
        if not is_file(argument):
            return split_matrix(argument, flag)
        shape = len(self.margins[0]), len(self.margins[1])
        spelling: dict[str, Any] = {"decimal": self.decimal, "encoding": self.encoding, "sheet": sheet}
        return hgm.read_table(as_source(argument), odds=True, shape=shape, **spelling)

    def cell(self, row: str, col: str) -> tuple[int, int]:
        """The position, from 0, of a cell named by its labels or else by numbers from 1."""
        return _position(row, self.names.rows, "row"), _position(col, self.names.cols, "column")


def _whole(sums: "LabelledSums", kind: str) -> "LabelledSums":
    for label, value in zip(sums.labels, sums):
        if value.denominator != 1:
            from hgm.report.numbers import format_decimal

            raise InputError(f"{kind} {label!r} adds up to {format_decimal(value, 17)}; the table must hold counts")
    return sums


def _position(name: str, names: Sequence[str], kind: str) -> int:
    if names.count(name) == 1:
        return names.index(name)
    if name in map(str, range(1, len(names) + 1)):
        return int(name) - 1
    raise InputError(
        f"{name!r} names no single {kind}; give a number from 1 to {len(names)}, or one of: {', '.join(names)}"
    )


def is_file(argument: str) -> bool:
    """Whether the argument is meant as a file, which may yet prove to be missing, and not as numbers."""
    return argument == STANDARD_INPUT or os.path.exists(argument) or not re.search(r"[,;]|^[\d\s./eE+-]*$", argument)


def as_source(argument: str) -> "Source":
    if argument == STANDARD_INPUT and sys.stdin is None:
        raise InputError("standard input is closed")
    return sys.stdin.buffer if argument == STANDARD_INPUT else argument


def split_list(text: str, flag: str) -> list[str]:
    """Numbers set apart by commas or spaces. They stay text, which the library reads exactly."""
    if grouped := re.search(r"\d+,0\d\d\b", text):
        raise InputError(f"{flag} has {grouped[0]}, but commas set numbers apart; leave them out of thousands")
    return re.split(r"\s*,\s*|\s+", text.strip())


def split_matrix(text: str, flag: str) -> list[list[str]]:
    """Rows set apart by semicolons or line ends, or nested lists as JSON and Python write them."""
    rows = re.split(r"[;\n]|\]\s*,?\s*\[", text.strip("[] \n"))
    return [split_list(row.replace('"', ""), flag) for row in rows if row.strip()]
