"""The cells of one sheet of an xlsx workbook."""

import io
from collections.abc import Iterator
from typing import Any

from hgm.errors import HGMError, InputError, TooLargeError, option
from hgm.files.numerals import Stored, is_numeral

SIGNATURE = b"PK\x03\x04"
_MAX_CELLS = 20_000_000  # up to the last one in each row that holds a value or a style

Record = tuple[int, list[str]]  # the number of a line, and its cells


def read_sheet(data: bytes, name: str | None) -> list[Record]:
    """The rows that hold something, each up to its last value."""
    try:
        import openpyxl
    except ImportError:
        raise InputError("reading xlsx needs openpyxl: pip install 'hgm-tables[xlsx]'") from None
    try:
        book, written = (
            openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=saved) for saved in (True, False)
        )
        sheets = {sheet.title: list(_records(sheet)) for sheet in written.worksheets if name in (None, sheet.title)}
        filled = [title for title, records in sheets.items() if any(cell for _, row in records for cell in row)]
        if len(filled) > 1:  # sheets of notes do not count
            filled = [
                title for title in filled if any(is_numeral(c) or c[:1] == "=" for _, row in sheets[title] for c in row)
            ]
        if len(sheets) != 1 and len(filled) != 1:
            names = ", ".join(map(repr, book.sheetnames))
            raise InputError(f"its sheets are {names}", option("sheet", phrase="choose one with {}"))
        [title] = filled or sheets
        has_formulas = any(cell[:1] == "=" for _, row in sheets[title] for cell in row)
        return _saved_values(book[title], sheets[title]) if has_formulas else sheets[title]
    except HGMError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"it is not a readable xlsx workbook ({error})") from None


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs record a wrong size
    size = 0
    for number, row in enumerate(sheet.values, 1):
        if (size := size + max(len(row), 1)) > _MAX_CELLS:
            raise TooLargeError(f"sheet {sheet.title!r} is past the limit of {_MAX_CELLS:,} cells")
        if filled := [j for j, value in enumerate(row) if value is not None]:
            yield number, list(map(_text, row[: filled[-1] + 1]))


def _text(value: Any) -> str:
    if type(value) in (int, float):
        return Stored(value)
    return "" if value is None else "=" if hasattr(value, "ref") else str(value)  # an array formula has a range


def _saved_values(sheet: Any, written: list[Record]) -> list[Record]:
    """Programs that cannot calculate save no value for a formula, or 0 for every one."""
    from openpyxl.utils import get_column_letter

    sheet.reset_dimensions()
    wanted, formulas = dict(written), {}
    for number, row in enumerate(sheet.rows, 1):
        for j, cell in enumerate(wanted.get(number, ())):
            if cell[:1] == "=":
                wanted[number][j] = _text(row[j].value)
                formulas[f"{get_column_letter(j + 1)}{number}"] = "" if row[j].data_type == "str" else row[j].value
    unsaved = [place for place, value in formulas.items() if value is None]
    if unsaved or set(formulas.values()) == {0}:
        cause = (
            f"the formula in cell {(unsaved or list(formulas))[0]} has no saved value{', or only 0' * (not unsaved)}"
        )
        raise InputError(cause, "open the workbook in a spreadsheet and save it again", "paste it as values")
    return written
