"""Exact draws from a block, row by row, by rejection. docs/sampling.md derives the method."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.random import Generator

from hgm.arithmetic.arrays import Array
from hgm.problem.problem import Problem
from hgm.problem.saddle import find_saddle
from hgm.runtime.context import Context
from hgm.sampling.ceiling import chance_ceiling, surprise
from hgm.sampling.split import Split
from hgm.sampling.streams import Tables, map_chunks
from hgm.sampling.variates import binomial_seconds, log_poisson

_WEIGHT_SECONDS = 1e-7  # the test of one attempt
_CHANCE_SECONDS = 6e-7
_LARGEST_BATCH = 8192  # trials; the arrays of a batch then stay in the cache
_BATCH_SECONDS = 0.1  # a batch makes many calls to numpy for each row, whatever its size
_SPARE_TRIALS = 1.1  # for the error of the pilot
_PILOT_SECONDS = 0.1
_HOPELESS_RATE = 1e-15  # the pilot stops here: a single draw would take years
_RETRY_SECONDS = 1.0  # work that is worth a pilot of the transposed problem
_MOST_ROWS_TO_RETRY = 100  # a pilot takes a few milliseconds for each row
_MOST_CHUNKS = 10_000  # queued at once


@dataclass(frozen=True)
class Cost:
    rate: float  # the share of trials that end in a table
    trial_seconds: float

    @property
    def draw_seconds(self) -> float:
        return self.trial_seconds / self.rate


def choose_sampler(block: Problem, count: int) -> "RowSampler":
    """The shorter side serves as rows, unless that is slow and the longer side is faster."""
    tall = block.shape[0] > block.shape[1]
    sampler = _sampler(block, tall)
    is_slow = sampler.cost.draw_seconds * count > _RETRY_SECONDS
    if is_slow and max(block.shape) <= _MOST_ROWS_TO_RETRY:
        return min(sampler, _sampler(block, not tall), key=lambda choice: choice.cost.draw_seconds)
    return sampler


@lru_cache(maxsize=4)  # in a loop of small calls, the pilot would be most of the work
def _sampler(block: Problem, transposed: bool) -> "RowSampler":
    return RowSampler(block, find_saddle(block).pi * np.array(block.col_sums), transposed)


class RowSampler:
    """Independent multinomial columns with these `means`, given the row sums, have exactly the block's law."""

    def __init__(self, block: Problem, means: Array, transposed: bool) -> None:
        self._means, self._transposed = means, transposed
        row_sums, col_sums = np.array(block.row_sums), np.array(block.col_sums)
        if transposed:
            means, row_sums, col_sums = means.T, col_sums, row_sums
        self._order, self._col_sums = _order_rows(means), col_sums
        means, row_sums = means[self._order], row_sums[self._order]
        gone, stay = np.cumsum(means, axis=0), np.cumsum(means[::-1], axis=0)[::-1]
        totals, limit = np.cumsum(row_sums[::-1])[::-1], surprise(row_sums)
        self._splits = [Split.from_means(int(row_sums[i]), means[i], stay[i + 1]) for i in range(len(means) - 1)]
        later = (
            chance_ceiling(self._splits[i], col_sums, gone[i - 1], stay[i], int(totals[i]), limit)
            for i in range(1, len(self._splits))
        )
        self._ceilings = [1.0] * len(self._splits)  # true of any row; the pilot lowers each that it reaches
        self.cost = self._pilot(chain([self._splits[0].peak(col_sums[:, None])[0]], later))

    def log_trial_chance(self, table: Tables) -> float:
        """The log of the chance that one trial succeeds and gives this table."""
        expected = self._means.sum(axis=int(self._transposed))
        multinomials = log_poisson(table, self._means).sum() - log_poisson(self._col_sums, expected).sum()
        return float(multinomials) - sum(map(math.log, self._ceilings))

    def draw(self, count: int, rng: Generator, context: Context) -> Tables:
        """The first `count` successes in a stream of trials."""
        tables = np.empty((count, *self._means.shape), dtype=np.int64)
        filled = 0
        while filled < count:
            for batch in self.run_trials(count - filled, rng, context)[1]:
                batch = batch[: count - filled]
                tables[filled : filled + len(batch)] = batch
                filled += len(batch)
                if filled == count:
                    break
        return tables

    def run_trials(self, successes: int, rng: Generator, context: Context) -> tuple[int, Iterator[Tables]]:
        """Start enough trials to make this many successes likely: their number, and their tables in batches."""
        chunk = max(1, min(_LARGEST_BATCH, int(_BATCH_SECONDS / self.cost.trial_seconds)))
        wanted = _SPARE_TRIALS * (successes + 2 * math.sqrt(successes)) / self.cost.rate
        trials = math.ceil(min(wanted, _MOST_CHUNKS * chunk))

        def work(indices: range, child: Generator) -> Tables:
            return self._trials(len(indices), child)

        return trials, map_chunks(work, trials, chunk, rng, context, "Drawing tables")

    def _trials(self, count: int, rng: Generator) -> Tables:
        rows: list[Array] = []
        left = np.broadcast_to(self._col_sums[:, None], (len(self._col_sums), count))
        row, kept = self._splits[0].attempt(left, rng)
        for split, ceiling in zip(self._splits[1:], self._ceilings[1:]):
            left = left - row
            if kept.any():
                kept[kept] = split.chance(left[:, kept]) > ceiling * rng.random(kept.sum())
            rows, left = [earlier[:, kept] for earlier in (*rows, row)], left[:, kept]
            row, kept = split.draw(left, rng), kept[kept]
        tables = np.stack([*rows, row, left - row])[np.argsort(self._order)][..., kept]
        return tables.transpose(2, 1, 0) if self._transposed else tables.transpose(2, 0, 1)

    def _pilot(self, ceilings: Iterator[float]) -> Cost:
        """Follow a few tables through the rows, copying the likely ones in place of the rejected ones."""
        rng = np.random.default_rng(0)
        n = len(self._col_sums)
        row_seconds = binomial_seconds(self._col_sums, self._splits[0].rare) * math.sqrt(n)
        particles = int(np.clip(_PILOT_SECONDS / (row_seconds * len(self._splits)), 4, 128))
        left = np.tile(self._col_sums[:, None], particles)
        rate, seconds = 1.0, 0.0
        for i, (split, ceiling) in enumerate(zip(self._splits, ceilings)):
            self._ceilings[i] = ceiling
            chances = split.chance(left)
            attempt_seconds = binomial_seconds(left[:, 0], split.rare) + _WEIGHT_SECONDS
            seconds += rate * attempt_seconds * split.peak(left).mean() / ceiling
            seconds += rate * _CHANCE_SECONDS * (i > 0)
            rate *= chances.mean() / ceiling
            if rate < _HOPELESS_RATE:
                return Cost(_HOPELESS_RATE, float(seconds))
            if i + 1 < len(self._splits):
                left = left[:, rng.choice(particles, particles, p=chances / chances.sum())]
                left = left - split.draw(left, rng)
        return Cost(min(float(rate), 1.0), float(seconds))


def _order_rows(means: Array) -> list[int]:
    """From the last row back, take the row that varies most against the later ones: its ceiling is the lowest."""
    order = [int(np.argmax(means.sum(axis=1)))]
    waiting = [i for i in range(len(means)) if i != order[0]]
    rest = means[order[0]]
    while waiting:
        own = means[waiting]
        variances = (own * rest / np.maximum(own + rest, np.finfo(float).tiny)).sum(axis=1)
        order.append(waiting.pop(int(np.argmax(variances))))
        rest = rest + means[order[-1]]
    return order[::-1]
