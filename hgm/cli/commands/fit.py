"""`hgm fit`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

import hgm
from hgm.cli import options
from hgm.cli.inputs import Inputs
from hgm.cli.output import Output, Picture, note
from hgm.cli.strata import for_each_table
from hgm.errors import InputError
from hgm.report.layout import Grid

if TYPE_CHECKING:
    from hgm.models.saturated.fitting import Fit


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
@click.option("--exact", is_flag=True, help="Exact intervals, each from the 2x2 table of its ratio's four cells.")
@options.work_options
@options.output_options(options.csv_option("p"))
@options.plot_options("the likelihood of --ratio, or of the first odds ratio")
@for_each_table
def fit(
    inputs: Inputs,
    reference: tuple[str, str] | None,
    ratio: tuple[str, str, str, str] | None,
    confidence_level: float,
    alternative: str,
    profile: bool | None,
    exact: bool,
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
    if profile is not None and exact:
        raise InputError("give just one of --profile, --wald and --exact")
    if profile is not None and (output.json or output.csv):
        raise InputError("--profile and --wald are for the printed table; --json gives the interval of --ratio")
    table, has_ratio = inputs.table, bool(ratio or alternative != "two-sided")
    if min(table.shape) < 2 and (has_ratio or picture.path):
        raise InputError("an odds ratio needs a table of two rows and two columns at least")
    corners = [inputs.cell(*names) for names in zip(ratio[:2], ratio[2:])] if ratio else None
    result = hgm.fit(table, reference and inputs.cell(*reference), **work)
    rows, cols = zip(*corners) if corners else _first_ratio(result, reference is None)
    interval, method = (rows, cols, confidence_level, alternative), "exact" if exact else result.interval_method
    if output.json:
        record = result.to_dict(*interval if has_ratio else (None, None, confidence_level), method=method)
        output.write_json(record)
        if record["standard_errors"] is None:
            note("the standard errors are past the limits; the printed fit has large-sample ones")
    elif output.csv:
        output.write_matrix(result.labels.rows, result.labels.cols, result.p)
        for sentence in result.notes:
            note(sentence)
    else:
        report = result.report(confidence_level, profile=profile, exact=exact)
        output.write_report([*report, _ratio_grid(result, *interval, method)] if has_ratio else report)
    if picture.path:
        from hgm.plots import plot_likelihood

        picture.save(lambda axes: plot_likelihood(result, *interval, method=method, ax=axes))


def _first_ratio(result: "Fit", has_no_reference: bool) -> tuple[Sequence[int], Sequence[int]]:
    """The rows and columns of the odds ratio that the report lists first."""
    from hgm.tables.labels import Position

    row, col = (1, 1) if result.table.shape == (2, 2) and has_no_reference else result.reference
    return (Position(row == 0), Position(row)), (Position(col == 0), Position(col))


def _ratio_grid(result: "Fit", rows: Sequence[int], cols: Sequence[int], level: float, sides: str, method: str) -> Grid:
    from hgm.report.estimates import format_interval

    values = result.odds_ratio(rows, cols), *result.confidence_interval(rows, cols, level, sides, method=method)
    row_names, col_names = [result.labels.rows[i] for i in rows], [result.labels.cols[j] for j in cols]
    return Grid(
        f"Odds of column {' against column '.join(col_names)}, with its {method} interval (alternative: {sides})",
        [f"row {' against row '.join(row_names)}"],
        ["conditional", f"{100 * level:.12g}% low", f"{100 * level:.12g}% high"],
        [format_interval(*values)],
    )
