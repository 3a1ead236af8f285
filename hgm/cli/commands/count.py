"""`hgm count`."""

from typing import Any

import click

import hgm
from hgm.cli import options
from hgm.cli.inputs import Inputs
from hgm.cli.output import Output, write_json, write_report
from hgm.errors import InputError

_ESTIMATE_FIELDS = "estimate", "stderr", "log_estimate", "relative_stderr", "method", "samples", "reliable", "reason"


@click.command(short_help="The number of tables with given margins.")
@options.margin_options
@click.option("--estimate", is_flag=True, help="Estimate by Monte Carlo, with a standard error.")
@click.option(
    "--method",
    metavar="NAME",
    help="auto, two-rows, residues, grid or histogram; with --estimate, importance, kijima-matsui or dyer-greenhill.",
)
@click.option("--samples", type=click.IntRange(1), metavar="N", help="Tables to draw for an estimate, in each stage.")
@click.option(
    "--epsilon", type=float, help="With --delta, take Kijima and Matsui's sample size for this relative error."
)
@click.option("--delta", type=float, help="The chance that the error passes --epsilon.")
@options.seed_option
@click.option("--plan", is_flag=True, help="Only show what the exact count would run, with its time and memory.")
@options.work_options
@options.output_options(options.DIGITS, options.ALL_DIGITS)
def count(
    inputs: Inputs, estimate: bool, method: str | None, plan: bool, work: options.Work, output: Output, **sampling: Any
) -> None:
    """The number of tables of non-negative integers with given margins.

    TABLE gives the margins. It is a file, - for standard input, or the name of a table that comes with hgm.

    \b
    Examples:
      hgm count --rows 42,38 --cols 10,10,10,10,10,10,10,10
      hgm count crimtab --estimate --samples 2000 --seed 0
    """
    from gmpy2 import mpz

    given = {name: value for name, value in sampling.items() if value is not None}
    if given and not estimate:
        raise InputError(f"--{next(iter(given))} goes with --estimate")
    if plan and estimate:
        raise InputError("--plan is for the exact count, so it cannot go with --estimate")
    if plan:
        return output.write_plan(hgm.plan_count(*inputs.margins, method=method or "auto", workers=work["workers"]))
    if not estimate:
        number = mpz(hgm.count_tables(*inputs.margins, method=method or "auto", **work))
        return write_json({"count": number}) if output.json else write_report([output.number(number)])
    method = method or ("kijima-matsui" if {"epsilon", "delta"} & set(given) else "importance")
    result = hgm.estimate_count(*inputs.margins, method=method, rng=given.pop("seed", None), **given, **work)
    if output.json:
        return write_json({name: getattr(result, name) for name in _ESTIMATE_FIELDS})
    write_report(result.report())
