"""From a path or an open file to bytes and text."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any

from hgm.errors import HGMError, InputError, TooLargeError

Source = str | os.PathLike[str] | IO[Any]


@contextmanager
def errors_named_after(source: Source) -> Iterator[None]:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "the file")
    try:
        yield
    except HGMError as error:
        raise type(error)(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None


def read_source(source: Source, max_bytes: int) -> bytes | str:
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        raise InputError(f"expected a path or an open file, not {type(source).__name__}")
    with open(source, "rb") if isinstance(source, str | os.PathLike) else nullcontext(source) as file:
        data: bytes | str = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise TooLargeError(f"it is past the limit of {max_bytes // 10**6} MB")
    return data


def decode(data: bytes | str, encoding: str | None) -> str:
    """By default UTF-8, UTF-16 with its BOM, or Windows-1252, as Excel writes them."""
    from ftfy import guess_bytes

    try:
        text = data if isinstance(data, str) else data.decode(encoding) if encoding else guess_bytes(data)[0]
    except LookupError:
        raise InputError(f"there is no encoding named {encoding!r}") from None
    except UnicodeError as error:
        raise InputError(f"it is not {getattr(error, 'encoding', encoding)} text; give its --encoding") from None
    return text.removeprefix("\ufeff")
