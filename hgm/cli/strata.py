"""Commands say what they have read, and run once for each stratum."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import hgm
from hgm.cli.inputs import Inputs
from hgm.cli.output import Output
from hgm.errors import InputError

Command = Callable[..., int | None]  # it may return an exit status


def for_each_table(command: Command) -> Command:
    @wraps(command)
    def run(inputs: Inputs, output: Output, **options: Any) -> int | None:
        if inputs.source is not None:
            output.headings.append(description := inputs.data.describe())
            output.notice = description if inputs.data.dropped or inputs.data.missing else ""
            if isinstance(inputs.data, hgm.Strata):
                return _run_strata(command, inputs.data, inputs, output, options)
        return command(inputs=inputs, output=output, **options)

    return run


def _run_strata(command: Command, strata: "hgm.Strata", inputs: Inputs, output: Output, options: dict[str, Any]) -> int:
    from hgm.runtime.arguments import read_rng
    from hgm.tables.labels import name_of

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
        output.write_json({"by": strata.variable, "strata": results})
    return status
