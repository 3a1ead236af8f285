"""`hgm fit`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import hgm
from hgm.cli import options
from hgm.cli.inputs import Inputs
from hgm.cli.output import Output, Picture, note, with_flags, write_json, write_report
from hgm.errors import InputError, TooLargeError
from hgm.report.layout import Grid

if TYPE_CHECKING:
    from hgm.models import Fit


@click.command(short_help="The odds that fit a table, with intervals.")
@options.table_options
@click.option("--reference", nargs=2, metavar="ROW COL", help="Where p is 1. By default the last row and first column.")
@click.option("--ratio", nargs=4, metavar="ROW ROW COL COL", help="Add this odds ratio, with its interval.")
@click.option(
    "--confidence-level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    show_default=True,
    metavar="LEVEL",
    help="Of the intervals.",
)
@click.option(
    "--alternative",
    type=click.Choice(["two-sided", "less", "greater"]),
    default="two-sided",
    help="Add a one-sided interval, for --ratio or the first odds ratio.",
)
@click.option("--profile/--wald", default=None, help="The kind of interval. By default, profile ones if they are few.")
@options.work_options
@options.output_options(options.csv_option("p"))
@options.plot_options("the likelihood of --ratio, or of the first odds ratio")
def fit(
    inputs: Inputs,
    reference: tuple[str, str] | None,
    ratio: tuple[str, str, str, str] | None,
    confidence_level: float,
    alternative: str,
    profile: bool | None,
    work: options.Work,
    output: Output,
    picture: Picture,
) -> None:
    """The odds p that fit a table, by maximum likelihood conditional on its margins.

    TABLE is a file, - for standard input, or the name of a table that comes with hgm. A ROW or COL is a label, or
    else a position counted from 1.

    \b
    Examples:
      hgm fit drugs
      hgm fit hair_eye_color --ratio Blond Black Blue Brown
    """
    if profile is not None and (output.json or output.csv):
        raise InputError("--profile and --wald are for the printed table; --json gives the interval of --ratio")
    table = inputs.table
    if min(table.shape) < 2 and (ratio or picture.path or alternative != "two-sided"):
        raise InputError("an odds ratio needs a table of two rows and two columns at least")
    corners = [inputs.cell(*names) for names in zip(ratio[:2], ratio[2:])] if ratio else None
    result = hgm.fit(table, reference and inputs.cell(*reference), **work)
    rows, cols = zip(*corners) if corners else _first_ratio(result)
    one_ratio = None
    if ratio or alternative != "two-sided" or (output.json and table.shape == (2, 2)):
        one_ratio = _one_ratio(result, rows, cols, confidence_level, alternative)
    if output.json:
        write_json(_summary(result) | (one_ratio or {}), result.labels)
    elif output.csv:
        output.write_matrix(result.labels, result.p)
        for sentence in result.notes:
            note(sentence)
    else:
        report = result.report(confidence_level, profile=profile)
        parts = [with_flags(part) if isinstance(part, str) else part for part in report]
        write_report([*parts, _ratio_grid(one_ratio)] if one_ratio else parts)
    if picture.path:
        from hgm.plots import plot_likelihood

        picture.save(lambda axes: plot_likelihood(result, rows, cols, confidence_level, alternative, ax=axes))


def _first_ratio(result: "Fit") -> tuple[tuple[int, int], tuple[int, int]]:
    """The rows and columns of the odds ratio that the report lists first."""
    if result.table.shape == (2, 2):
        return (0, 1), (0, 1)
    row, col = result.reference
    return (int(row == 0), row), (int(col == 0), col)


def _summary(result: "Fit") -> dict[str, Any]:
    try:
        errors = result.standard_errors
    except TooLargeError as error:
        note(str(error))
        errors = None
    return {
        "p": result.p,
        "log_likelihood": result.log_likelihood,
        "standard_errors": errors,
        "sample_odds": result.sample_odds,
        "reference": [result.labels.rows[result.reference[0]], result.labels.cols[result.reference[1]]],
        "notes": result.notes,
    }


def _one_ratio(
    result: "Fit", rows: Sequence[int], cols: Sequence[int], level: float, alternative: str
) -> dict[str, Any]:
    return {
        "odds_ratio": result.odds_ratio(rows, cols),
        "ratio_rows": [result.labels.rows[i] for i in rows],
        "ratio_cols": [result.labels.cols[j] for j in cols],
        "confidence_interval": result.confidence_interval(rows, cols, level, alternative),
        "confidence_level": level,
        "alternative": alternative,
    }


def _ratio_grid(ratio: dict[str, Any]) -> Grid:
    level = f"{100 * ratio['confidence_level']:.12g}%"
    return Grid(
        f"Odds of column {' against column '.join(ratio['ratio_cols'])} (alternative: {ratio['alternative']})",
        [f"row {' against row '.join(ratio['ratio_rows'])}"],
        ["conditional", f"{level} low", f"{level} high"],
        [[f"{value:.6g}" for value in (ratio["odds_ratio"], *ratio["confidence_interval"])]],
    )
