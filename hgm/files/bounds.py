"""A file of bounds on the cells, which is a matrix like the odds, but may say inf."""

import io
import re
from typing import Any

from hgm.files.reader import read_table
from hgm.files.sheets import SIGNATURE
from hgm.files.source import Source, errors_named_after, read_source
from hgm.problem.problem import MAX_TOTAL

_INFINITY = re.compile(rb"(?<![\w.-])inf(?:inity)?(?![\w.-])", re.IGNORECASE)


def read_bounds(source: Source, **options: Any) -> Any:
    """A bound of the largest total never binds, so it stands for inf."""
    with errors_named_after(source):
        data = read_source(source)
    data = data.encode() if isinstance(data, str) else data
    is_workbook = data.startswith(SIGNATURE)
    stream = io.BytesIO(data if is_workbook else _INFINITY.sub(b"%d" % MAX_TOTAL, data))
    stream.name = str(getattr(source, "name", source))
    return read_table(stream, odds=True, **options)
