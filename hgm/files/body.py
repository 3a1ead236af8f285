"""Where the table is among the lines of a file: below any title, above any footnote."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from hgm.errors import InputError, option
from hgm.files.cells import Line
from hgm.files.numerals import is_numeral, is_word
from hgm.tables.counts import tabulating


@dataclass(frozen=True)
class Body:
    """Lines of one length. Without a header, the first may yet prove to be a line of numeric labels."""

    lines: list[Line]
    header: list[str] | None  # with its corner cell
    dropped: tuple[str, ...]
    unexplained: Line | None  # a line of several cells above: a title only if the table has a header

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*(line.cells for line in self.lines)))

    def without_column(self, j: int, what: str) -> "Body":
        lines = [replace(line, cells=line.cells[:j] + line.cells[j + 1 :]) for line in self.lines]
        header = self.header and self.header[:j] + self.header[j + 1 :]
        return replace(self, lines=lines, header=header, dropped=(*self.dropped, what))

    def require_explained(self) -> None:
        if line := self.unexplained:
            first = self.lines[0]
            cause = f"line {line.number} fills {_filled(line)} cells and line {first.number} fills {_filled(first)}"
            is_short = _filled(line) == _filled(first) - 1
            raise InputError(
                cause, "complete or delete it", *[option("labels", "both", "give {} if it is the header")] * is_short
            )


def find_body(lines: list[Line], has_header: bool) -> Body:
    """`has_header` says that a line of numbers, one cell short, is known to be the header."""
    numeric = [line for line in lines if any(map(is_numeral, line.cells[1:]))]
    numeric = numeric or [line for line in lines if any(map(is_numeral, line.cells))]
    if not numeric:
        raise InputError("it holds no table of numbers", tabulating()) if lines else InputError("it is empty")
    _require_no_percentages(lines[lines.index(numeric[0]) :])
    ends = Counter(map(_numbers_end, numeric))
    end = max(ends, key=lambda end: (ends[end] * end, end))
    top = lines.index(next(line for line in numeric if _numbers_end(line) == end))
    # A faulty first line of data belongs to the table too: one that follows the header, or starts with a number.
    for i in reversed(range(top)):
        follows_header = (
            i > 0 and any(map(is_numeral, lines[i].cells[1:])) and _as_header(lines[i - 1], lines[top], end)
        )
        if follows_header or (_length(lines[i]) == end and all(is_numeral(lines[k].cells[0]) for k in (i, top))):
            top = i
    above, below, notes = [line for line in lines[:top] if _filled(line) > 1], lines[top:], lines[:top]
    while _is_note(below[-1]):
        notes.append(below.pop())
    if len(below) > 1 and len(below[1].cells) == 1 and _is_note(below[1]):  # where pandas prints the index's name
        notes.append(below.pop(1))
    if len(below) > 1 and below[0].is_quoted and not any(line.is_quoted for line in below[1:]):
        above.append(below.pop(0))  # numbers in quotes, over bare ones, are labels
    header = _as_header(above[-1], below[0], end, has_header) if above else None
    if header and len(above) > 1 and (upper := _as_header(above[-2], below[0], end)) and len(set(upper)) == len(header):
        raise InputError(
            f"lines {above[-2].number} and {above[-1].number} both look like the header", "delete one", tabulating()
        )
    for line in below:
        if _numbers_end(line) > max(end, len(header or ())):
            cause = f"line {line.number} has {_length(line)} cells where the table has {max(end, len(header or ()))}"
            raise InputError(cause, "put quotes round a label or a number that holds the separator")
    width = max(len(header or ()), *map(_length, below))
    padded = [replace(line, cells=(line.cells + [""] * width)[:width]) for line in below]
    dropped = (
        f"line {line.number} ({' '.join(line.cells).strip()[:30]!r})"
        for line in notes
        if not (header and line is above[-1])
    )
    return Body(
        padded, header and (header + [""] * width)[:width], tuple(dropped), None if header or not above else above[-1]
    )


def _as_header(line: Line, first: Line, end: int, is_known: bool = False) -> list[str] | None:
    """The line as column labels after a corner cell, if it can be that."""
    cells = line.cells[: _length(line)]
    if len(line.cells) == len(cells) == end - 1:  # R's write.table leaves out the corner
        may_be_data = any(map(is_numeral, cells)) and is_numeral(first.cells[0])
        may_be_split = re.search(r",\d{1,3},\d{3}$", ",".join(first.cells)) and is_word(cells[0])  # at a thousands mark
        return None if (may_be_data or may_be_split) and not (line.is_quoted or is_known) else ["", *cells]
    return cells if len(cells) >= end and all(cells[1:end]) else None


def _require_no_percentages(lines: list[Line]) -> None:
    """Statistical packages print them on lines of their own, under the counts: with a sign, or with no label."""
    signed, unlabelled = [], []
    for above, line in pairwise(lines):
        words = " ".join(line.cells).split()
        if sum(bool(re.fullmatch(r"[\d.,]+%", word)) for word in words) > 1 and not any(
            map(is_numeral, line.cells[1:])
        ):
            signed.append(line)
        elif is_word(above.cells[0]) and all(re.fullmatch(r"\d+[.,]\d+", word) for word in words):
            unlabelled.append(line)
    if signed or len(unlabelled) > 1:
        raise InputError(f"line {(signed or unlabelled)[0].number} holds percentages", "write the counts alone")


def _is_note(line: Line) -> bool:
    return _filled(line) <= 1 and not any(map(is_numeral, line.cells))


def _filled(line: Line) -> int:
    return sum(map(bool, line.cells))


def _length(line: Line) -> int:
    return max((j + 1 for j, cell in enumerate(line.cells) if cell), default=0)


def _numbers_end(line: Line) -> int:
    return next((j + 1 for j in reversed(range(len(line.cells))) if is_numeral(line.cells[j])), 0)
