"""`hgm eval`."""

import math
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

import hgm
from hgm.cli import options
from hgm.cli.inputs import Inputs
from hgm.cli.output import Output, Picture, note
from hgm.cli.strata import for_each_table
from hgm.errors import InputError, NoTableError, TooLargeError
from hgm.report.layout import Grid, Report

if TYPE_CHECKING:
    from hgm.distribution import TableDistribution
    from hgm.tables.labels import Labels

_NO_MEANS = "Z is 0 and there are no means"
_QUICK_LOG_Z = 1e6  # a longer Z takes over a second to reduce, which its first digits are not worth


@click.command("eval", short_help="The normalizing constant Z and the means E[U].")
@options.problem_options
@click.option("--gradient", is_flag=True, help="Add dZ/dp.")
@click.option("--cov", is_flag=True, help="Add the covariances.")
@click.option("--float", "floats", is_flag=True, help="Work in floats, which is quick at any total.")
@click.option("--method", default="auto", metavar="NAME", help="auto, modular, vector, split or quadrature.")
@click.option("--scheduler", metavar="ADDRESS", help="Send the blocks of primes to this Dask scheduler.")
@click.option("--plan", is_flag=True, help="Only show what would run, with its estimated time and memory.")
@options.work_options
@options.output_options(
    options.csv_option("one matrix (the means, --gradient or --cov)"), options.DIGITS, options.ALL_DIGITS
)
@options.plot_options("the table against its means")
@for_each_table
def evaluate(
    inputs: Inputs,
    gradient: bool,
    cov: bool,
    floats: bool,
    method: str,
    scheduler: str | None,
    plan: bool,
    work: options.Work,
    output: Output,
    picture: Picture,
) -> None:
    """The normalizing constant Z and the means E[U], exactly.

    TABLE gives the margins. It is a file, - for standard input, or the name of a table that comes with hgm.

    \b
    Examples:
      hgm eval --rows 4,5 --cols 2,4,3 --p "1,1/2,1/3; 1,1,1"
      hgm eval drugs --p "1,10.5,2.6; 1,1,1" --cov --float
    """
    from hgm.runtime.cluster import connect

    if output.csv and (plan or (gradient and cov)):
        raise InputError("--csv writes one matrix: the means, or else --gradient or --cov")
    table = inputs.table if picture.path else None
    problem = *inputs.margins, inputs.odds
    with connect(scheduler) if scheduler else nullcontext() as executor:
        distribution = hgm.TableDistribution(
            *problem, exact=False if floats else None, method=method, executor=executor, **work
        )
        if plan:
            return output.write_plan(distribution.plan(cov))
        if output.json:
            output.write_json(_record(distribution, gradient, cov))
        elif output.csv:
            name = "cov" if cov else "gradient" if gradient else "mean"
            output.write_matrix(*_flatten(distribution.labels, _matrices(distribution, gradient, cov, output)[name]))
        else:
            output.write_report(_report(distribution, _matrices(distribution, gradient, cov, output), output))
    if table is not None:
        from hgm.plots import plot_expected

        picture.save(lambda axes: plot_expected(table, distribution, ax=axes))


def _record(distribution: "TableDistribution", gradient: bool, cov: bool) -> dict[str, Any]:
    """The JSON, with a note for each value that it leaves out."""
    record = distribution.to_dict(gradient=gradient, cov=cov)
    try:
        distribution.mean()
    except NoTableError as error:
        note(f"{_NO_MEANS}: {error}")
    if record["z"] is None:
        note("only log Z is given: Z itself is too long to write out")
    return record


def _matrices(distribution: "TableDistribution", gradient: bool, cov: bool, output: Output) -> dict[str, Any]:
    """Where no table fits, Z and its gradient still have values, and the moments are None."""
    matrices: dict[str, Any] = dict.fromkeys(["mean", *["gradient"] * gradient, *["cov"] * cov])
    try:
        if cov:  # first, because an exact walk then gives the means too
            matrices["cov"] = distribution.cov()
        matrices["mean"] = distribution.mean()
    except NoTableError as error:
        if output.csv and not gradient:
            raise
        note(f"{_NO_MEANS}: {error}")
    if gradient:
        matrices["gradient"] = distribution.gradient()
    return matrices


def _z(distribution: "TableDistribution", output: Output) -> Any:
    """Z can be far longer than the means. Then it is rounded, or left to its logarithm."""
    needs_every_digit = output.all_digits or (output.digits or 0) > sys.float_info.dig
    try:
        if needs_every_digit or not _QUICK_LOG_Z < abs(distribution.log_z()) < math.inf:
            return distribution.z()
        return distribution.rounded_z()
    except TooLargeError as error:
        note(f"only log Z is given: {error.cause}")
        return None


def _flatten(labels: "Labels", matrix: Any) -> tuple[tuple[str, ...], tuple[str, ...], Any]:
    """Covariances as a square matrix, with one line for each cell."""
    if matrix.ndim == 2:
        return labels.rows, labels.cols, matrix
    return labels.cells, labels.cells, matrix.reshape(len(labels.cells), -1)


def _report(distribution: "TableDistribution", matrices: dict[str, Any], output: Output) -> Report:
    values = {"Z": _z(distribution, output), "log Z": distribution.log_z()}
    lines = [f"{name} = {output.number(value)}" for name, value in values.items() if value is not None]
    parts: list[str | Grid] = ["\n".join(lines)]
    for key, title in [("mean", "E[U]"), ("gradient", "dZ/dp"), ("cov", "Cov[U]")]:
        if matrices.get(key) is not None:
            parts.append(output.grid(title, *_flatten(distribution.labels, matrices[key])))
    return parts
