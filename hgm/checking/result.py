"""Comparisons, and the verdict on them."""

import math
from dataclasses import dataclass
from typing import Any

from gmpy2 import mpz

from hgm.report.frames import Frame
from hgm.report.layout import Grid, Report, Reportable
from hgm.report.numbers import format_decimal
from hgm.report.strict_json import as_plain

_MOST_PRINTED = 100  # comparisons; past it the report shows the worst
_WORST_PRINTED = 20
_MOST_DIGITS = 17  # of a double


@dataclass(frozen=True)
class Comparison:
    """One Monte Carlo figure beside its exact value.

    Attributes
    ----------
    name : str
        Such as "count", "Z" or "E[U[1,2]]". A count or Z outside the range of a double is "log count" or "log Z".
    exact, estimate, stderr : float
        An exact "count" is an int.
    z_score : float
        (estimate - exact) / stderr, or 0 where the two differ only by rounding.
    p_value : float
        The probability of such a gap in a correct figure. Unlike the z-score, it allows for rare events.
    """

    name: str
    exact: float
    estimate: float
    stderr: float
    z_score: float
    p_value: float


@dataclass(frozen=True, repr=False)
class CrossCheck(Reportable):
    """The result of `crosscheck`. It is true if `ok` is.

    Attributes
    ----------
    comparisons : tuple of Comparison
    skipped : tuple of str
        What was not compared, and why.
    alpha : float
        The probability of a false alarm, over all the comparisons together.
    """

    comparisons: tuple[Comparison, ...]
    skipped: tuple[str, ...]
    alpha: float

    @property
    def failures(self) -> tuple[Comparison, ...]:
        """The comparisons whose p-value is under alpha divided by the number of comparisons (Bonferroni)."""
        return tuple(item for item in self.comparisons if not item.p_value * len(self.comparisons) >= self.alpha)

    @property
    def ok(self) -> bool:
        return bool(self.comparisons) and not self.failures

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """What `hgm check --json` prints. An exact count is a string, since JSON readers round long integers."""
        failed, records = set(self.failures), []
        for item in self.comparisons:
            exact = mpz(item.exact) if isinstance(item.exact, int) else item.exact
            records.append(vars(item) | {"exact": exact, "ok": item not in failed})
        return as_plain({"ok": self.ok, "comparisons": records, "skipped": self.skipped, "alpha": self.alpha})

    def to_frame(self) -> Any:
        """A pandas DataFrame with a line for each comparison."""
        failed, figures = set(self.failures), ("exact", "estimate", "stderr", "z_score", "p_value")
        columns = {name: [getattr(item, name) for item in self.comparisons] for name in figures}
        columns["ok"] = [item not in failed for item in self.comparisons]
        return Frame([("quantity", [item.name for item in self.comparisons])], columns).to_pandas()

    def report(self) -> Report:
        shown, title = list(self.comparisons), "Exact beside Monte Carlo"
        if len(shown) > _MOST_PRINTED:
            shown = sorted(shown, key=lambda item: (item.p_value, -abs(item.z_score)))[:_WORST_PRINTED]
            title += f": the worst {_WORST_PRINTED}"
        failed = set(self.failures)
        cells = [[*_figures(item), "FAIL" * (item in failed)] for item in shown]
        grid = Grid(title, [item.name for item in shown], ["exact", "estimate", "stderr", "z", "p", ""], cells)
        count = len(self.comparisons)
        among = f"{count:,} comparison{'s' * (count != 1)}"
        verdict = f"OK: no disagreement in {among}" if self.ok else f"FAILED: {len(failed):,} of {among}"
        return [grid, *(f"Skipped {note}" for note in self.skipped), f"{verdict} (false alarm rate {self.alpha:g})"]


def _figures(item: Comparison) -> list[str]:
    """Values to the second digit of the standard error, so that the gap between them shows."""
    size = max(abs(item.exact), abs(item.estimate))
    digits = 2 + math.ceil(math.log10(size) - math.log10(item.stderr)) if size and item.stderr else 0
    if isinstance(item.exact, int) and item.exact < 10**_MOST_DIGITS:
        digits = max(digits, len(str(item.exact)))
    values = [format_decimal(value, min(max(digits, 6), _MOST_DIGITS)) for value in (item.exact, item.estimate)]
    return [*values, f"{item.stderr:.2g}", f"{item.z_score:+.2f}", f"{item.p_value:.2g}"]
