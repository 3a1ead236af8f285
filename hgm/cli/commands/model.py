"""`hgm model`."""

from pathlib import Path

import click

import hgm
from hgm.cli import options
from hgm.cli.inputs import Inputs, is_file, split_list
from hgm.cli.output import Output, Picture
from hgm.cli.strata import describing_input
from hgm.errors import InputError


@click.command(short_help="A model for the odds: trend, agreement, or terms of your own.")
@options.table_options
@click.option(
    "--term",
    "terms",
    multiple=True,
    metavar="TERM",
    help='trend, diagonal, odds-ratio, a file of scores, or rows such as "0,1; 1,0". Repeat it for each term.',
)
@click.option(
    "--row-scores", metavar="LIST", help="Of the trend, such as 0,10,50 or low=1,high=3. By default 1,2,3,..."
)
@click.option("--col-scores", metavar="LIST", help="Of the trend.")
@click.option("--offset", metavar="ODDS", help="Known odds, as a file or as rows. Its zeros are structural.")
@click.option("--exclude", metavar="CELLS", help="Cells to leave out: diagonal, or a file or rows of 0 and 1.")
@options.confidence_option
@options.alternative_option("Of the p-values and the intervals.")
@click.option(
    "--method",
    type=click.Choice(["exact", "mid-p", "profile"]),
    help="By default, exact for one term of whole scores, and otherwise profile.",
)
@options.fit_rtol_option
@options.work_options
@options.output_options(options.csv_option("the estimates and intervals"))
@options.plot_options("the terms' intervals")
@describing_input
def model(
    inputs: Inputs,
    terms: tuple[str, ...],
    row_scores: str | None,
    col_scores: str | None,
    offset: str | None,
    exclude: str | None,
    confidence_level: float,
    alternative: str,
    method: str | None,
    rtol: float | None,
    work: options.Work,
    output: Output,
    picture: Picture,
) -> None:
    """Fit log p = log offset + the sum of theta * term, by maximum likelihood conditional on the margins.

    TABLE is a file, - for standard input, or the name of a table that comes with hgm. Strata share the parameters.

    \b
    Examples:
      hgm model drugs --term trend
      hgm model occupational_status --term trend --exclude diagonal
      hgm model ucb_admissions --term odds-ratio
    """
    if not (terms or offset or exclude):
        raise InputError("give a --term, such as trend or diagonal", "--offset", "--exclude")
    stems = [Path(term).stem if is_file(term) else term for term in terms]
    names = stems if len(set(stems)) == len(stems) else terms
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"the term {name!r} is given twice")
    result = hgm.fit_model(
        inputs.data,
        {name: inputs.scores(term, "--term") for name, term in zip(names, terms)},
        None if offset is None else inputs.matrix(offset, "--offset"),
        exclude=None if exclude is None else inputs.scores(exclude, "--exclude"),
        row_scores=None if row_scores is None else split_list(row_scores, "--row-scores"),
        col_scores=None if col_scores is None else split_list(col_scores, "--col-scores"),
        rtol=rtol,
        **work,
    )
    if output.json:
        output.write_json(result.to_dict(confidence_level, alternative, method=method))
    elif output.csv:
        output.write_data(result.frame(confidence_level, alternative, method=method).csv())
    else:
        output.write_report(result.report(confidence_level, alternative, method=method))
    if picture.path:
        from hgm.plots import plot_forest

        picture.save(
            lambda axes: plot_forest(result, confidence_level, alternative=alternative, method=method, ax=axes)
        )
