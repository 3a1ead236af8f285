"""Rows and columns of totals, told by their labels and checked against the other lines."""

import re
from collections.abc import Sequence
from typing import Any

from gmpy2 import mpq

from hgm.errors import InputError
from hgm.report.numbers import format_decimal
from hgm.tables.numbers import cell_name, to_rational, to_rows

_TOTAL = re.compile(
    r"\W*((grand|row|col|column|sub)[\W_]*)?(totals?|sums?|margins?)(\W*\(.*\))?\W*"
    r"|(zeilen|spalten|gesamt)?summe|(ins)?gesamt(ergebnis)?|total g[ée]n[ée]ral|totaux|totale|totaal|somme|suma"
    r"|итого|всего|合計|合计|总计"
    r"|(?P<may_be_category>all|overall|alle|ensemble|tous|\u03a3)",
    re.IGNORECASE,
)


def without_totals(table: Any) -> Any:
    """A DataFrame without its rows and columns of labelled totals. Any other table is returned as it is."""
    if not hasattr(table, "iloc") or not hasattr(table, "columns"):
        return table
    if not any(names_a_total(label) for label in [*table.index, *table.columns]):
        return table
    cells = [
        [to_rational(value, cell_name("the table", i, j)) for j, value in enumerate(row)]
        for i, row in enumerate(to_rows(table, "the table"))
    ]
    remedy = "drop it, or rename it if it is a category"
    rows = lines_of_data(list(table.index), cells, "row", remedy)
    cols = lines_of_data(list(table.columns), list(zip(*(cells[i] for i in rows))), "column", remedy)
    return table.iloc[rows, cols]


def names_a_total(label: Any) -> bool:
    return _match_total(label) is not None


def lines_of_data(labels: Sequence[Any], lines: Sequence[Sequence[mpq]], kind: str, remedy: str) -> list[int]:
    """The positions of the rows (or columns) that are not labelled totals. A total that does not add up is refused."""
    totals = {i: match for i, label in enumerate(labels) if (match := _match_total(label))}
    data = [i for i in range(len(lines)) if i not in totals]
    if not data:
        raise InputError(f"every {kind} is labelled as a total; {remedy}")
    sums = [sum(cells) for cells in zip(*(lines[i] for i in data))]
    for i, match in totals.items():
        wrong = [j for j, (stated, true) in enumerate(zip(lines[i], sums)) if not _agree(stated, true)]
        if len(data) > 1 and _are_shares([lines[k] for k in (*data, i)]):
            continue  # the margin of shares within lines is their weighted mean, not their sum
        if wrong and match["may_be_category"] and 2 * len(wrong) > sum(map(any, zip(lines[i], sums))):
            data.append(i)  # as in None, Some, All: mostly unlike the sums, so no total with a slip in it
        elif wrong:
            stated, true = (format_decimal(line[wrong[0]], 15) for line in (lines[i], sums))
            raise InputError(f"{kind} {match[0]!r} has {stated} where the other {kind}s add up to {true}; {remedy}")
    return sorted(data)


def _are_shares(lines: Sequence[Sequence[mpq]]) -> bool:
    """Whether each line adds up to 1, as under crosstab's normalize="index"."""
    is_fractional = any(cell.denominator != 1 for cell in lines[-1])
    return is_fractional and all(abs(sum(line) - 1) * 10**9 <= 1 for line in lines)


def _agree(stated: mpq, true: mpq) -> bool:
    """Equal, but for the rounding of sums of floats."""
    return bool(stated == true or (true.denominator != 1 and abs(stated - true) * 10**9 <= abs(true)))


def _match_total(label: Any) -> re.Match[str] | None:
    return _TOTAL.fullmatch(str(label[0] if isinstance(label, tuple) else label).strip())  # a MultiIndex holds tuples
