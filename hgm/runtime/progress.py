"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], object]  # adds to the work done

_DELAY_SECONDS = 1.0


def ignore(done: float) -> None:
    """The Advance of work that nobody watches."""


@contextmanager
def progress_bar(show: bool, total: float, label: str) -> Iterator[Advance]:
    """Yield a function that adds to the work done. The bar appears only if the work lasts."""
    if not show:
        yield ignore
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    with tqdm(total=total, desc=label, delay=_DELAY_SECONDS, leave=False, bar_format=layout) as bar:
        yield bar.update
