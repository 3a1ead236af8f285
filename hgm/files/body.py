"""Where the table is among the lines of a file: below any title, above any footnote."""

from collections import Counter
from dataclasses import dataclass

from hgm.errors import InputError
from hgm.files.cells import Line
from hgm.files.numerals import is_numeral


@dataclass(frozen=True)
class Body:
    """Lines of one length. The first may yet prove to be a header of numeric labels."""

    lines: list[Line]
    header: list[str] | None  # a line of labels above them, with its corner cell
    unexplained: Line | None  # a line of several cells above them: a title only if the table has a header

    @property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*(line.cells for line in self.lines)))

    def require_explained(self) -> None:
        if line := self.unexplained:
            raise InputError(
                f"line {line.number} fills {_filled(line)} cells and line {self.lines[0].number} fills "
                f"{_filled(self.lines[0])}; complete it, or delete it if it is a title"
            )


def find_body(lines: list[Line]) -> Body:
    numeric = [line for line in lines if any(map(is_numeral, line.cells[1:]))]
    numeric = numeric or [line for line in lines if any(map(is_numeral, line.cells))]
    if not numeric:
        raise InputError("it holds no table of numbers" if lines else "it is empty")
    lengths = Counter(map(_length, numeric))
    width = max(lengths, key=lambda length: (lengths[length] * length, length))
    top = lines.index(next(line for line in numeric if _length(line) == width))
    # A faulty first line of data belongs to the table too: one that follows the header, or starts with a number.
    for i in reversed(range(top)):
        follows_header = i > 0 and lines[i] in numeric and _as_header(lines[i - 1], lines[top], width)
        if follows_header or (_length(lines[i]) == width and all(is_numeral(lines[k].cells[0]) for k in (i, top))):
            top = i
    above = [line for line in lines[:top] if _filled(line) > 1]
    below = lines[top:]
    while _is_remark(below[-1]):
        below.pop()
    if len(below) > 1 and len(below[1].cells) == 1 and _is_remark(below[1]):  # where pandas prints the index's name
        del below[1]
    if len(below) > 1 and below[0].is_quoted and not any(line.is_quoted for line in below[1:]):
        above.append(below.pop(0))  # numbers in quotes, over bare ones, are labels
    for line in below:
        if _length(line) > width:
            raise InputError(
                f"line {line.number} has {_length(line)} cells where the table has {width}; "
                "put quotes round a label or a number that holds the separator"
            )
    header = _as_header(above[-1], below[0], width) if above else None
    if header and len(above) > 1 and (upper := _as_header(above[-2], below[0], width)) and len(set(upper)) == width:
        raise InputError(f"lines {above[-2].number} and {above[-1].number} both look like the header; delete one")
    padded = [Line(line.number, (line.cells + [""] * width)[:width]) for line in below]
    return Body(padded, header, above[-1] if above and not header else None)


def _as_header(line: Line, first: Line, width: int) -> list[str] | None:
    """The line as column labels after a corner cell, if it can be that."""
    cells = line.cells[: _length(line)]
    if len(cells) == width - 1 and len(line.cells) < len(first.cells):  # R's write.table leaves out the corner
        may_be_data = any(map(is_numeral, cells)) and is_numeral(first.cells[0]) and not line.is_quoted
        return None if may_be_data else ["", *cells]
    return cells if len(cells) == width and all(cells[1:]) else None


def _is_remark(line: Line) -> bool:
    return _filled(line) <= 1 and not any(map(is_numeral, line.cells))


def _filled(line: Line) -> int:
    return sum(map(bool, line.cells))


def _length(line: Line) -> int:
    return max((j + 1 for j, cell in enumerate(line.cells) if cell), default=0)
