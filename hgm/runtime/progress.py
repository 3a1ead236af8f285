"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY_SECONDS = 1.0


@contextmanager
def progress_bar(show: bool, total: float, label: str) -> Iterator[Callable[[float], object]]:
    """Yield a function that adds to the work done. The bar appears only if the work lasts."""
    if not show:
        yield lambda done: None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    with tqdm(total=total, desc=label, delay=_DELAY_SECONDS, leave=False, bar_format=layout) as bar:
        yield bar.update
