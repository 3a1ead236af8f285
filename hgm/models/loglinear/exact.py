"""Exact inference for a model with one term of whole scores, from the law of its statistic."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from hgm.models.law import Law
from hgm.models.loglinear.design import Design
from hgm.models.loglinear.statistic import Anchor, law_of
from hgm.models.pooled.total import MOVE, Total
from hgm.problem.problem import Odds
from hgm.runtime.arithmetic import default_arithmetic, one_blas_thread
from hgm.runtime.context import Context
from hgm.significance.choose import Request
from hgm.significance.linear import Linear, linear_statistic
from hgm.significance.null import Observed, observe
from hgm.significance.terms import Tail
from hgm.significance.testing import linear_tail


class ExactTerm:
    def __init__(self, design: Design, anchors: Callable[[], Sequence[Anchor]], context: Context) -> None:
        self._design, self._anchors, self._context = design, anchors, context
        self._counts, self._scores = design.counts.astype(np.int64), design.terms[0]

    @staticmethod
    def suits(design: Design) -> bool:
        return len(design.terms) == 1 and design.holds_counts and not (design.terms % 1).any()

    @cached_property
    @default_arithmetic()
    @one_blas_thread()
    def law(self) -> Law | None:
        """None if it is out of reach."""
        return self._pooled_law() or law_of(self._statistic()[0], self._anchors, self._context)

    def tail(self, alternative: str) -> Tail:
        """That of `exact_test` with the term for its scores."""
        linear, observed = self._statistic()
        return linear_tail(linear, alternative, observed, Request(), self._context)

    def _statistic(self) -> tuple[Linear, Sequence[Observed]]:
        observed = observe(self._counts, self._odds, self._context)
        return linear_statistic(observed, self._scores), observed

    @cached_property
    def _odds(self) -> list[Odds]:
        design = self._design
        offsets = design.offsets * (len(self._counts) // len(design.offsets))
        if not design.excluded.any():
            return offsets
        masked = np.where(design.excluded, np.array(mpq(0)), np.array(offsets, dtype=object))
        return [tuple(map(tuple, odds)) for odds in masked.tolist()]

    def _pooled_law(self) -> Law | None:
        """A common odds ratio has a quicker way, which serves at any total."""
        design = self._design
        if self._counts.shape[1:] != (2, 2) or design.log_offset.any():
            return None
        informative = design.usable.all(axis=(1, 2))
        unit, *others = np.unique(self._scores.reshape(-1, 4)[informative] @ MOVE).tolist()
        if others:
            return None
        total = Total(self._counts.reshape(-1, 4)[informative], self._context)
        law = total.fitted.law(total.observed)
        return Law(unit * law.values, law.log_weights, law.theta / unit)
