"""Independent populations, as many as the error calls for."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hgm.arithmetic.arrays import Array
from hgm.errors import TooLargeError, option
from hgm.runtime.arithmetic import one_blas_thread
from hgm.runtime.context import Context
from hgm.runtime.plan import Cost
from hgm.runtime.progress import Advance, progress_bar
from hgm.sampling.streams import map_chunks
from hgm.significance.monte_carlo.jumps import Peaks
from hgm.significance.monte_carlo.particles import Sampler, least_cost, log_mean, relative_scatter
from hgm.significance.monte_carlo.tuning import tuned_sampler
from hgm.significance.terms import Event, Tail
from hgm.significance.tilt import find_tilt

# Work is counted in seconds of one core. Without `rtol`, each error is sought until so much work has been done.
_GOALS = (1e-3, 2.5), (1e-2, 7.0)
_SETUP, _FIRST_ROUND = 2.0, 1.5
_FEWEST_POPULATIONS, _SMALLEST, _LARGEST = 32, 64, 4000  # and the tables in one
_MOST_PEAKS, _LOWEST_PEAK = 8, 1e-4  # of the highest
_NEGLIGIBLE = 12.0  # the logarithm of the ratio of `log_least` to a tail whose error does not matter
_COLLAPSED = 0.3  # a relative error at which a few populations make the whole estimate
_WHAT, _RAISE_RTOL = "the Monte Carlo p-value", option("rtol", phrase="raise {}")


@dataclass(frozen=True)
class _Source:
    """A sampler for `copies` equal parts of the tail, which are expected to make up this share of it."""

    sampler: Sampler
    copies: int = 1
    share: float = 1.0


@dataclass(frozen=True)
class _Cover:
    """The samplers, the share of the tail expected at peaks that have none, and the error allowed for unknown peaks."""

    sources: list[_Source]
    unvisited: float = 0.0
    doubt: float = 0.0


def tail(event: Event, rtol: float | None, rng: Generator, context: Context) -> Tail:
    """With `rtol`, reach that relative error or refuse. Without it, do what a few seconds allow."""
    limit = context.max_seconds or math.inf
    least_cost(event, _FEWEST_POPULATIONS * _SMALLEST).require(context.max_seconds, _WHAT)
    with one_blas_thread():
        run = _Run(event, _cover(event, min(_SETUP, limit / 3), rng), rtol, limit)
        more = _FEWEST_POPULATIONS
        while more:
            if rtol:
                Cost(run.seconds_after(more), 2000.0 * more).require(context.max_seconds, _WHAT, _RAISE_RTOL)
            run.extend(more, rng, context)
            more = _populations_to_add(run, rtol, limit)
    return run.tail


def _cover(event: Event, seconds: float, rng: Generator) -> _Cover:
    peaks = Peaks.of(event)
    if peaks is None:
        return _Cover([_Source(tuned_sampler(event, find_tilt(event), seconds, rng))])
    sources: list[_Source] = []
    shares = peaks.shares.tolist()
    for index, share in enumerate([*shares[:_MOST_PEAKS], 0.0]):
        if share < _LOWEST_PEAK * shares[0] or sum(source.sampler.seconds for source in sources) > seconds:
            break
        if tilt := peaks.tilt(index):
            sampler = tuned_sampler(event, tilt, seconds * max(share, 1 / _MOST_PEAKS), rng)
            sources.append(_Source(sampler, peaks.copies(index), share))
    rest = sum(shares[index:])
    return _Cover(sources, rest / (rest + sum(source.share for source in sources)), peaks.doubt)


def _populations_to_add(run: "_Run", rtol: float | None, limit: float) -> int:
    noise, doubt = run.errors
    if run.is_negligible:
        return 0

    def needed(error: float) -> int:
        return 0 if noise <= error else math.ceil(run.populations * min(1.15 * (noise / error) ** 2 - 1, 1e30))

    def affordable(seconds: float) -> int:
        return max(int((min(seconds, limit) - run.seconds_after(0)) / run.seconds_each), 0)

    # More tables can dispel a doubt, but one that outlasts the first goal's work is there to stay.
    (fine, quick), (rough, slow) = _GOALS
    if doubt >= (rtol or fine) and affordable(quick):
        return min(3 * run.populations, affordable(quick))
    if rtol is None:
        return max(min(needed(fine), affordable(quick)), min(needed(max(rough, doubt / 3)), affordable(slow)))
    if doubt >= rtol:
        raise TooLargeError(f"Monte Carlo cannot promise a relative error under {doubt:.2g} here", _RAISE_RTOL)
    return needed(math.sqrt(rtol**2 - doubt**2))


class _Run:
    """The estimates so far. One population has tables from every source, more of them where the share is larger."""

    def __init__(self, event: Event, cover: _Cover, rtol: float | None, limit: float) -> None:
        self._event, self._cover, self._sources = event, cover, cover.sources
        samplers, shares = [s.sampler for s in cover.sources], np.array([s.share for s in cover.sources])
        self._main, self._is_linear = samplers[0], all(table.scores is not None for table in event.parts)
        seconds = np.array([sampler.table_seconds for sampler in samplers])
        budget = min(_FIRST_ROUND, limit / 3) / _FEWEST_POPULATIONS
        most = _LARGEST if rtol is None else min(_LARGEST, 4 / max(rtol, 1e-9) ** 2 / _FEWEST_POPULATIONS)
        self._sizes = np.maximum(np.minimum(budget / seconds, most) * shares / shares.sum(), _SMALLEST).astype(int)
        self.seconds_each = float(self._sizes @ seconds) + sum(sampler.call_seconds for sampler in samplers)
        self._logs = np.empty((2, len(samplers), 0))  # the tail and its mid-p, by source and by population

    @property
    def populations(self) -> int:
        return self._logs.shape[-1]

    def seconds_after(self, more: int) -> float:
        return sum(source.sampler.seconds for source in self._sources) + (self.populations + more) * self.seconds_each

    def extend(self, count: int, rng: Generator, context: Context) -> None:
        def estimate(_: range, child: Generator, advance: Advance) -> Array:
            def advance_all(share: float) -> None:
                advance(share / len(self._sources))

            pairs = zip(self._sources, self._sizes.tolist())
            return np.array([s.sampler.estimate(size, child, advance_all) + math.log(s.copies) for s, size in pairs])

        with progress_bar(context.progress, count, "Drawing tables") as advance:
            logs = np.array(list(map_chunks(estimate, count, 1, rng, context.cores, advance)))
        self._logs = np.concatenate([self._logs, logs.T], axis=-1)

    @property
    def tail(self) -> Tail:
        logs = np.logaddexp.reduce(log_mean(self._logs), axis=-1) - math.log1p(-self._cover.unvisited)
        if logs[0] == -math.inf:  # no table reached the tail, which may be empty
            logs[:] = self._event.log_least - 3 * _NEGLIGIBLE
        return Tail(min(float(logs[0]), 0.0), min(float(logs[1]), 0.0), math.hypot(*self.errors), "monte-carlo")

    @property
    def is_negligible(self) -> bool:
        """The far side of a two-sided test may be empty. A linear tilt has one peak, so draws would have found it."""
        return self._is_linear and bool(self._logs.max() < self._event.log_least - _NEGLIGIBLE)

    @property
    def errors(self) -> tuple[float, float]:
        """The relative standard error that the draws show, and an allowance for what they cannot show."""
        totals, parts = np.logaddexp.reduce(self._logs, axis=1), log_mean(self._logs[0])
        total, tables = float(log_mean(totals[0])), self.populations * self._sizes
        if total == -math.inf:  # then the bound is all there is to go by, and one under `log_least` shows its own error
            spread = abs(self._main.tilt.log_bound(self._event) - self._event.log_least)
            return 1.0, 0.0 if self.is_negligible else spread / 3
        scatter = max(map(relative_scatter, totals))
        # Skewed estimates scatter too little just when they are too low. And the next table could be unlike all these.
        noise = math.hypot(scatter * (1 + 2 * scatter), 2 / tables[0])
        # The peaks that were visited show how far the expected shares can be trusted.
        surprises = np.maximum(parts - total, -1e3) - np.log([source.share for source in self._sources])
        guessed = self._cover.unvisited * min(0.05 + 2 * np.ptp(surprises) if len(parts) > 1 else 1, 1)
        # Unless the weights have collapsed, only valleys can explain a tail far under what the tilt predicts.
        # A way through them that is too rare to have been drawn may then outweigh all the rest.
        proposal, gap = self._main.proposal, self._main.log_predicted - total
        gap = gap if scatter > _COLLAPSED else min(gap, 2 * proposal.valley)
        unseen = float(np.logaddexp(0, gap - math.log(tables[0]))) if gap > 1 and proposal.checkpoints else 0.0
        # A tail with one side holds the observed tables, so an estimate under their probability has missed some.
        short = 0.0 if self._is_linear else max(self._event.log_least - total - 3 * noise, 0.0)
        return noise, guessed + self._cover.doubt + proposal.error + (unseen + short) / 3
