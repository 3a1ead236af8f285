"""A table written as a list: a line for each cell, or a line for each subject."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from operator import itemgetter

from hgm.errors import InputError, option
from hgm.files.aligned import words_of
from hgm.files.body import Body
from hgm.files.cells import SAMPLE_LINES, SEPARATORS, clean, is_rule, split, text_lines
from hgm.files.numerals import as_floats, is_numeral, is_text, is_word
from hgm.files.sheets import Record
from hgm.tables.counts import tabulating
from hgm.tables.labels import label_key, may_name_a_total, names_a_total
from hgm.tables.patterns import share_of_grid
from hgm.tables.tabulate import Key, require_columns

_MISSING = re.compile(r"|\.|\?|NA|N/A|n/a|#N/A|#[A-Z/0]+[!?]|<NA>|NaN|nan|NULL|null")
_NAME_THEM = tabulating("name its columns with {}, and any --by and --weight")


@dataclass(frozen=True)
class Listing:
    """How many lines hold each row, column, perhaps stratum, and weight."""

    lines: Counter[tuple[Key, str]]
    variables: Sequence[str | None]
    dropped: tuple[str, ...] = ()
    missing: int = 0

    def require_one_spelling(self) -> None:
        for labels in zip(*(key for key, _ in self.lines)):
            spellings: dict[str | float, str] = {}
            for label in dict.fromkeys(labels):
                if (first := spellings.setdefault(label_key(_folded(label).rstrip(".")), label)) != label:
                    differ = option("form", "long", "give {} if they differ")
                    raise InputError(f"{first!r} and {label!r} may be one label", "spell them alike", differ)


def without_line_numbers(body: Body) -> Body:
    """R and pandas number the lines of a data frame, under an empty heading and before its column of labels."""
    if not body.header or body.header[0] or len(body.header) < 3 or not as_floats(body.columns[0]):
        return body
    has_labels = any(map(is_text, body.columns[1:3])) or share_of_grid(body.columns[1:-1]) == 1
    return body.without_column(0, "the line numbers") if has_labels else body


def is_long(body: Body, shape: tuple[int, int] | None) -> bool:
    """Whether the lines are cells: two or three columns of labels that repeat, and one of counts."""
    columns = _with_header(body).columns
    if len(columns) not in (3, 4):
        return False
    words = [column for column in columns if is_text(column)]
    if len(words) == len(columns) - 1:
        return share_of_grid(words) == 1 or all(len(set(column)) < len(column) for column in words)
    has_word = bool(words or _with_header(body).header)
    return share_of_grid(columns[:-1]) == 1 and (shape != (len(body.lines), len(columns)) if shape else has_word)


def list_cells(body: Body) -> Listing:
    body = _with_header(body)
    columns = body.columns
    if len(columns) not in (3, 4):
        raise InputError(
            f"long form has row, column, perhaps stratum, and count, not {len(columns)} columns", _NAME_THEM
        )
    if body.header is None:
        body.require_explained()
    count = max(reversed(range(len(columns))), key=lambda j: not is_text(columns[j]))
    body = replace(body, header=body.header or [""] * len(columns))
    listed: dict[Key, str] = {}
    for line in body.lines:
        key = tuple(cell for j, cell in enumerate(line.cells) if j != count)
        if all(key) and key not in listed:
            listed[key] = line.cells[count]
        elif all(key):
            raise InputError(f"line {line.number} lists {', '.join(map(repr, key))} a second time", _NAME_THEM)
        elif any(map(may_name_a_total, key)) and key.index("") > 0:
            body = replace(body, dropped=(*body.dropped, f"the total on line {line.number}"))
        else:
            raise InputError(f"line {line.number} lacks a label", _NAME_THEM)
    variables = [name or None for j, name in enumerate(body.header or ()) if j != count]
    return Listing(Counter(listed.items()), variables, body.dropped)


def records_of_text(text: str, names: Sequence[str]) -> tuple[Iterator[Record], str]:
    """Cut by the separator under which some line, the header, holds most of these names."""
    head = list(islice(text_lines(text), SAMPLE_LINES))

    def score(records: Iterable[list[str]]) -> tuple[int, int]:
        return max(((_matches(names, cells), len(cells)) for cells in records), default=(0, 0))

    scores = {mark: score(cells for _, cells in split(head, mark, False)) for mark in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if score(map(words_of, head))[0] > scores[best][0]:
        return enumerate(map(words_of, text_lines(text)), 1), " "
    return split(text_lines(text), best), best


def list_subjects(records: Iterator[Record], names: Sequence[str], is_weighted: bool, is_sheet: bool) -> Listing:
    """`names` are those of the row, the column, perhaps the stratum, and then the weight if there is one."""
    head = [(number, list(map(clean, cells))) for number, cells in islice(records, SAMPLE_LINES)]
    if not (head := [record for record in head if not is_rule(record[1])]):
        raise InputError("it is empty")
    top = max(range(len(head)), key=lambda i: (_matches(names, head[i][1]), sum(map(is_word, head[i][1]))))
    header, body = head[top][1], head[top + 1 :]
    spellings = {_folded(cell): cell for cell in header}
    names = [name if name in header else spellings.get(_folded(name), name) for name in names]
    require_columns(names, header)
    if not is_sheet and body and all(len(cells) == len(header) + 1 and cells[-1] for _, cells in body):
        header = ["", *header]  # R's write.table does not head the lines' names
    pick, width = itemgetter(*map(header.index, names)), len(header)
    raw: Counter[Key] = Counter()
    notes, last = head[:top], (0, header)
    for number, cells in chain(body, records):
        if len(cells) != width and (is_sheet or not any(cells[width - 1 :])):
            if sum(map(bool, cells)) < 2 and not (is_sheet and any(pick(cells + [""] * width))):
                notes.append((number, cells))
                continue
            cells = (cells + [""] * width)[:width] if is_sheet else cells
        if len(cells) != width and (len(cells) < width or any(cells[width:])):
            cause = f"line {number} has {len(cells)} cells where the header has {width}"
            raise InputError(cause, "complete it", "put quotes round a value that holds the separator")
        if any(cells):
            raw[pick(cells)] += 1
            last = number, cells
    if names_a_total(last[1][0]) and raw[pick(last[1])] == 1 and not is_weighted:
        raise InputError(f"line {last[0]} may hold totals and no subject", "delete it", "move it up if it is a subject")
    lines: Counter[tuple[Key, str]] = Counter()
    missing = 0
    for key, repeats in raw.items():
        if any(map(_MISSING.fullmatch, key := tuple(map(clean, key)))):
            missing += repeats
        elif list(key) != list(names):  # the header stands again where files were joined
            lines[(key[:-1], key[-1]) if is_weighted else (key, "1")] += repeats
    dropped = tuple(f"line {number} ({' '.join(cells).strip()[:30]!r})" for number, cells in notes if any(cells))
    return Listing(lines, names[: len(names) - is_weighted], dropped, missing)


def _with_header(body: Body) -> Body:
    """pandas heads the values of an unnamed Series with 0, after the names of its levels."""
    first, *others = body.lines
    names = first.cells[:-1]
    if body.header or not others or first.cells[-1] != "0" or any(map(is_numeral, names)):
        return body
    is_new = all(name != line.cells[j] for j, name in enumerate(names) for line in others)
    return replace(body, lines=others, header=first.cells) if is_new else body


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", clean(text)).casefold()


def _matches(names: Sequence[str], cells: Sequence[str]) -> int:
    return len(set(map(_folded, names)) & set(map(_folded, cells)))
