"""Reports made of lines and labelled grids, laid out as aligned text or as HTML."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Grid:
    title: str
    row_labels: Sequence[str]
    col_labels: Sequence[str]
    cells: Sequence[Sequence[str]]

    def text(self) -> str:
        lines = [["", *self.col_labels], *([label, *row] for label, row in zip(self.row_labels, self.cells))]
        widths = [max(map(len, column)) for column in zip(*lines)]
        aligned = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines]
        return "\n".join(filter(None, [self.title, *aligned]))

    def html(self) -> str:
        head = "".join(f"<th>{escape(label)}</th>" for label in ["", *self.col_labels])
        body = "".join(
            f"<tr><th>{escape(label)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>"
            for label, row in zip(self.row_labels, self.cells)
        )
        return f"<table><caption>{escape(self.title)}</caption><tr>{head}</tr>{body}</table>"


Report = Sequence[str | Grid]


def as_text(report: Report) -> str:
    return "\n\n".join(part if isinstance(part, str) else part.text() for part in report)


def as_html(report: Report) -> str:
    return "".join(f"<p>{escape(part)}</p>" if isinstance(part, str) else part.html() for part in report)


class Reportable(ABC):
    """A result that prints as its report, in a terminal and in a notebook."""

    @abstractmethod
    def report(self) -> Report: ...

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str:
        return as_html(self.report())
