"""`hgm batch`."""

from dataclasses import replace

import click

import hgm
from hgm.cli import options
from hgm.cli.inputs import as_source
from hgm.cli.output import Output


@click.command(short_help="A p-value, odds ratio and interval for each of many 2x2 tables.")
@click.argument("source", metavar="FILE")
@click.option("--cells", nargs=4, metavar="A B C D", help="The headings of the four counts, if others are numbers too.")
@options.spelling_options
@options.confidence_option
@options.alternative_option("Of the p-values and the intervals; greater tests for enrichment.")
@options.work_options
@options.output_options(options.csv_option("the results, as by default,"))
def batch(
    source: str,
    cells: tuple[str, ...] | None,
    decimal: str | None,
    encoding: str | None,
    sheet: str | None,
    confidence_level: float,
    alternative: str,
    work: options.Work,
    output: Output,
) -> None:
    """Fisher's exact test, the conditional odds ratio and its exact interval, for each line of a file.

    FILE, or - for standard input, has the counts of a table [[a, b], [c, d]] on each line, in that order or under
    those headings. Its other columns are copied to the output, which is CSV.

    \b
    Examples:
      hgm sample --rows 20,80 --cols 30,70 --size 5 --seed 0 | hgm batch - --alternative greater
    """
    from hgm.files.batches import read_batch

    tables, labels, assumed = read_batch(as_source(source), cells or (), decimal, encoding, sheet)
    if assumed:
        output.notice = "Read each line as the table [[{}, {}], [{}, {}]].".format(*assumed)
    result = hgm.odds_ratios(tables, alternative, **work)
    frame = result.frame(confidence_level)
    frame = replace(frame, index=labels or frame.index)
    if output.json:
        output.write_json({"alternative": alternative, "confidence_level": confidence_level, "tables": frame.records()})
    else:
        output.write_data(frame.csv())
