"""Long tasks on threads, in short turns, so that Ctrl-C and the progress bar never wait for a whole task."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from hgm.runtime.threads import map_on_threads

Result = TypeVar("Result")
Task = Generator[float, None, Result]  # yields the work just done, often, and returns its result
Advance = Callable[[float], object]

_TURN_SECONDS = 0.25


def take_turns(tasks: Iterable[Task[Result]], threads: int, advance: Advance) -> Iterator[Result]:
    """Run the tasks, `threads` at a time, and yield their results in order."""
    waiting = iter(tasks)
    results: dict[Task[Result], Result] = {}

    def take_turn(task: Task[Result]) -> float:
        done, end = 0.0, time.perf_counter() + _TURN_SECONDS
        try:
            while time.perf_counter() < end:
                done += next(task)
        except StopIteration as finished:
            results[task] = finished.value
        return done

    while batch := list(islice(waiting, threads)):
        while running := [task for task in batch if task not in results]:
            advance(sum(map_on_threads(take_turn, running, threads)))
        yield from map(results.pop, batch)
