"""Results go to standard output, messages to standard error, and pictures to files."""

import io
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgm.errors import InputError
from hgm.report.layout import Grid, Report, as_text, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hgm.runtime.limits import Plan
    from hgm.tables.labels import Labels

_FLOAT_DIGITS = 17  # all that a double has
_FLAGS = {  # the library's advice, as the command line spells it
    r"exact=False \(--float\)": "--float",
    r"use exact=True": "leave out --float",
    r"rvs \(hgm sample\)": "hgm sample",
    r"max_seconds( =)?": "--max-seconds",
    r'(method|quantity)="([\w-]+)"': r"--\1 \2",
    r"cell=\(0, 0\)": "--cell 1 1",
    r"estimate_count": "estimate_count (hgm count --estimate)",
    r"confidence_interval gives": "--profile gives",
}


@dataclass(frozen=True)
class Output:
    json: bool = False
    csv: bool = False
    digits: int | None = None
    all_digits: bool = False

    def __post_init__(self) -> None:
        if self.json and self.csv:
            raise InputError("give --json or --csv, not both")

    def number(self, value: Any) -> str:
        from hgm.report.numbers import format_decimal, format_number

        if self.digits and not self.all_digits:
            return format_decimal(value, self._digits(value))
        return format_number(value, self._digits(value), all_digits=self.all_digits)

    def grid(self, title: str, labels: "Labels", matrix: Any) -> Grid:
        from hgm.report.matrices import number_grid

        style = {"all_digits": self.all_digits, "decimals": self.digits is not None}
        return number_grid(title, labels.rows, labels.cols, matrix, self._digits(matrix[0][0]), **style)

    def write_plan(self, plan: "Plan") -> None:
        write_json({k: v for k, v in vars(plan).items() if k != "run"}) if self.json else write_report([repr(plan)])

    def write_matrix(self, labels: "Labels", matrix: Any) -> None:
        """CSV for a spreadsheet, which would take the fraction 1/2 for a date: decimals, unless asked otherwise."""
        from hgm.report.matrices import labelled_csv
        from hgm.report.numbers import format_decimal, format_whole, is_exact

        def cell(value: Any) -> str:
            if self.all_digits or not (self.digits or is_exact(value)):
                return format_whole(value)
            return format_decimal(value, self._digits(value) if self.digits else _FLOAT_DIGITS)

        write(labelled_csv(labels.rows, labels.cols, [list(map(cell, row)) for row in matrix]))

    def _digits(self, value: Any) -> int:
        from hgm.report.numbers import DEFAULT_DIGITS, is_exact

        digits = self.digits or DEFAULT_DIGITS
        return digits if is_exact(value) else min(digits, _FLOAT_DIGITS)


@dataclass(frozen=True)
class Picture:
    path: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.path is not None and self.kind not in ("png", "pdf", "svg"):
            raise InputError(f"--plot {self.path} must end in .png, .pdf or .svg")
        if self.path is not None and not self.overwrite and os.path.lexists(self.path):
            raise InputError(f"{self.path} exists; choose another name, or give --overwrite")

    @property
    def kind(self) -> str:
        return Path(self.path or "").suffix[1:].lower()

    def save(self, draw: Callable[["Axes"], object]) -> None:
        """Call this after the result is written, so that a failure loses nothing."""
        if self.path is None:
            return
        from hgm.plots import new_axes

        axes, image = new_axes(for_file=True), io.BytesIO()
        figure: Any = axes.figure
        with warnings.catch_warnings(record=True) as caught:
            draw(axes)
            figure.savefig(image, format=self.kind, dpi=150)
        for warning in caught[:1]:  # such as a character that the font lacks
            note(str(warning.message))
        try:
            with open(self.path, "wb" if self.overwrite else "xb") as file:
                file.write(image.getvalue())
        except OSError as error:
            raise InputError(f"the plot was not saved: {self.path}: {error.strerror}") from None


def write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


def write_report(report: Report) -> None:
    write(as_text(report) + "\n")


def write_json(result: Mapping[str, Any], labels: "Labels | None" = None) -> None:
    from hgm.report.strict_json import as_plain

    named = {"row_labels": labels.rows, "col_labels": labels.cols} if labels else {}
    write(json.dumps(as_plain({**result, **named}), allow_nan=False) + "\n")


def with_flags(message: str) -> str:
    for keyword, flag in _FLAGS.items():
        message = re.sub(keyword, flag, message)
    return message


def note(message: str) -> None:
    print("hgm:", printable(with_flags(message).replace("\n", " ")), file=sys.stderr)
