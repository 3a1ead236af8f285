"""Where the table is among the lines of a file: below any title, above any footnote."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from hgm.errors import InputError, option
from hgm.files.cells import describe_line
from hgm.files.numerals import is_numeral, is_word
from hgm.tables.counts import SUBJECTS


@dataclass(frozen=True)
class Body:
    """Lines of one length. Without a header, the first may yet prove to be a line of numeric labels."""

    lines: list[list[str]]
    numbers: list[int]  # of those lines in the file
    header: list[str]  # with its corner cell, or empty
    dropped: list[str]  # later steps add to it
    unexplained: int | None  # a line of several cells above: a title only if the table has a header

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*self.lines))

    def select(self, columns: Sequence[int], others: str) -> "Body":
        for j in sorted(set(range(len(self.columns))).difference(columns)):
            self.dropped.append(f"{others} in column {self.header[j] if any(self.header[j : j + 1]) else j + 1!r}")
        lines = [[line[j] for j in columns] for line in self.lines]
        return replace(self, lines=lines, header=self.header and [self.header[j] for j in columns])

    def require_explained(self) -> None:
        if self.unexplained:
            remedies = "complete or delete it", option("labels", "both", "give {} if it is the header")
            raise InputError(f"line {self.unexplained} has fewer cells than line {self.numbers[0]}", *remedies)


def find_body(lines: dict[int, list[str]], quoted: Container[int], short_header: bool | None) -> Body:
    """`short_header` tells whether a line that is one cell short is the header; None leaves that to its looks."""
    numbers, rows = list(lines), list(lines.values())
    ends = [max((j + 1 for j, cell in enumerate(row) if is_numeral(cell)), default=0) for row in rows]
    counts = Counter(end for end in ends if end > (max(ends) > 1))
    if not counts:
        raise InputError("it holds no table of numbers", SUBJECTS) if rows else InputError("it is empty")
    end = max(counts, key=lambda end: (counts[end] * end, end))
    _require_no_percentages({number: lines[number] for number in numbers[ends.index(next(iter(counts))) :]})

    def as_header(i: int, first: list[str]) -> list[str]:
        cells = rows[i][: _length(rows[i])] if i >= 0 else []
        if len(cells) == len(rows[i]) == end - 1 and short_header is not False:  # R's write.table omits the corner
            may_be_data = any(map(is_numeral, cells)) and is_numeral(first[0])
            may_be_split = re.search(r",\d{1,3},\d{3}$", ",".join(first)) and is_word(cells[0])  # at a thousands mark
            return ["", *cells] if short_header or numbers[i] in quoted or not (may_be_data or may_be_split) else []
        return cells if len(cells) >= end and all(cells[1:end]) else []

    # A faulty first line of data belongs to the table too: one that follows the header, or starts with a number.
    top = ends.index(end)
    for i in reversed(range(top)):
        starts_alike = _length(rows[i]) == end and is_numeral(rows[i][0]) and is_numeral(rows[top][0])
        if starts_alike or (ends[i] > 1 and as_header(i - 1, rows[top])):
            top = i
    notes = {i for i, row in enumerate(rows) if sum(map(bool, row)) < 2} - {top}
    last = max(i for i in range(top, len(rows)) if ends[i] or i not in notes)
    kept = [
        i for i in range(top, last + 1) if not (i == top + 1 and len(rows[i]) == 1 and not ends[i])
    ]  # pandas's index name
    only_first_is_quoted = [numbers[i] in quoted for i in kept] == [True] + [False] * (len(kept) - 1)
    if len(kept) > 1 and (only_first_is_quoted or _heads_a_series(rows[top], [rows[i] for i in kept[1:]])):
        top = kept.pop(0) + 1
    *_, upper, above = [-1, -1, *(i for i in range(top) if i not in notes)]
    header = as_header(above, rows[kept[0]])
    if header and len(set(as_header(upper, rows[kept[0]]))) == len(header):
        raise InputError(
            f"lines {numbers[upper]} and {numbers[above]} both look like the header", "delete one", SUBJECTS
        )
    for i in kept:
        if ends[i] > max(end, len(header)):
            cause = f"line {numbers[i]} has {ends[i]} cells where the table has {max(end, len(header))}"
            raise InputError(cause, "put quotes round a label or a number that holds the separator")
    width = max(len(header), *(_length(rows[i]) for i in kept))
    table, others = [(rows[i] + [""] * width)[:width] for i in kept], set(range(len(rows))).difference(kept)
    dropped = [describe_line(numbers[i], rows[i]) for i in sorted(others) if not (header and i == above)]
    unexplained = None if header or above < 0 else numbers[above]
    return Body(table, [numbers[i] for i in kept], header and (header + [""] * width)[:width], dropped, unexplained)


def _heads_a_series(first: list[str], others: list[list[str]]) -> bool:
    """pandas heads the values of an unnamed Series with 0, after the names of its levels."""
    *names, last = first
    is_new = not any(name == cell for line in others for name, cell in zip(names, line))
    return last == "0" and sum(map(is_word, names)) > 1 and not any(map(is_numeral, names)) and is_new


def _require_no_percentages(lines: dict[int, list[str]]) -> None:
    """Statistical packages print them on lines of their own, under the counts: with a sign, or with no label."""
    unlabelled = 0
    for (_, above), (number, line) in pairwise(lines.items()):
        text = " ".join(line).strip()
        unlabelled += is_word(above[0]) and bool(re.fullmatch(r"(\d+[.,]\d+\b *)+", text))
        if unlabelled > 1 or (re.search(r"\d% +[\d.,]+%", text) and not any(map(is_numeral, line[1:]))):
            raise InputError(f"line {number} holds percentages", "write the counts alone")


def _length(cells: list[str]) -> int:
    return max((j + 1 for j, cell in enumerate(cells) if cell), default=0)
