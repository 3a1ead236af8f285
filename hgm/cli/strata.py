"""Commands say what they have read, and run once for each stratum."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import hgm
from hgm.cli.inputs import Inputs
from hgm.cli.output import Output
from hgm.errors import InputError

Command = Callable[..., int | None]  # it may return an exit status


def describing_input(command: Command) -> Command:
    """The command runs once, and its first result is headed by what was read."""

    @wraps(command)
    def run(inputs: Inputs, output: Output, **options: Any) -> int | None:
        if inputs.source is not None:
            output.headings.append(description := inputs.data.describe())
            output.notice = description if inputs.data.dropped or inputs.data.missing else ""
        return command(inputs=inputs, output=output, **options)

    return run


def for_each_table(command: Command) -> Command:
    @wraps(command)
    def run(inputs: Inputs, output: Output, **options: Any) -> int | None:
        if inputs.source is not None and isinstance(inputs.data, hgm.Strata):
            return run_strata(command, inputs, output, options)
        return command(inputs=inputs, output=output, **options)

    return describing_input(run)


def are_two_by_two_strata(data: "hgm.Table | hgm.Strata") -> bool:
    """Whether they have a common odds ratio, which needs counts."""
    if not isinstance(data, hgm.Strata) or data.shape[1:] != (2, 2):
        return False
    return all(cell.denominator == 1 for table in data for row in table.cells for cell in row)


def run_strata(command: Command, inputs: Inputs, output: Output, options: dict[str, Any], **overall: Any) -> int:
    """`overall` joins the JSON."""
    from hgm.runtime.arguments import read_rng
    from hgm.tables.labels import name_of

    strata = inputs.data
    assert isinstance(strata, hgm.Strata)
    for_one_table = {
        "--csv": output.csv,
        "CSV of draws": options.get("tables") is False and not output.json,
        "--plot": "picture" in options and options["picture"].path,
        "--draws": options.get("draws"),
        "--estimate": isinstance(options.get("estimate"), str),
    }
    for what in filter(for_one_table.get, for_one_table):
        raise InputError(f"{what} is for one table, and there are {len(strata)} strata")
    if options.get("seed") is not None:  # one stream, so that the strata are drawn independently
        options["seed"] = read_rng(options["seed"])
    records: list[Mapping[str, Any]] = []
    output.records, status = records, 0
    for title, part in zip(strata.titles, inputs.strata()):
        output.headings.append(title)
        try:
            status = max(status, command(inputs=part, output=output, **options) or 0)
        except hgm.HGMError as error:
            error.locate(title)
            raise
    if output.json:
        output.records = None
        results = [{"stratum": name_of(level), **record} for level, record in zip(strata.levels, records)]
        output.write_json({**overall, "by": strata.variable, "strata": results})
    return status
