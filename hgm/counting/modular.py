"""One loop, run in two ways: plain on Python's integers, or compiled modulo one word-sized prime after another.

A method describes a pass: its whole count modulo one number. A small problem takes one plain pass modulo a number
larger than the count, and never loads numba. A large one takes a compiled pass per prime, on all cores.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from gmpy2 import mpz

from hgm.arithmetic.crt import ProductTree, make_leaves
from hgm.arithmetic.primes import primes_below
from hgm.runtime.limits import Plan
from hgm.runtime.loops import Loop, choose_loop, plain_is_quicker, quicker_seconds
from hgm.runtime.turns import Advance, Task, take_turns

Pass = Task[int]  # yields the share of the work just done, and returns the residue

_THREADED_SECONDS = 0.005  # a shorter pass is mostly Python, which threads only slow down
_PLAIN_CHUNK, _COMPILED_CHUNK = 2e5, 2e7  # operations in one call of a loop: under 0.1 s


@dataclass(frozen=True)
class Arithmetic:
    """How one pass computes."""

    modulus: int
    dtype: Any
    loop: Loop
    chunk: float


@dataclass(frozen=True)
class Passes:
    """The passes of one count, with the cost of each kind."""

    loop: Loop
    bits: int  # of the count, at most
    prime_bits: int  # the most that the loop can take without overflow
    invertible: int  # every modulus is coprime to 1, 2, ..., invertible
    setup_seconds: float
    plain_seconds: float
    compiled_seconds: float
    setup_bytes: float
    numbers: float  # held by one pass at a time
    cores: int

    def plan(self, method: str) -> Plan:
        costs = self.plain_seconds, self._all_compiled_seconds()
        width = 40 + self.bits / 8 if plain_is_quicker(*costs) else 8 * self._threads()
        return Plan(method, self.setup_seconds + quicker_seconds(*costs), self.setup_bytes + self.numbers * width)

    def run(self, start: Callable[[Arithmetic], Pass], advance: Advance) -> int:
        loop = choose_loop(self.loop, self.plain_seconds, self._all_compiled_seconds())
        if loop is self.loop:
            modulus = (math.factorial(self.invertible) << self.bits) + 1
            return next(take_turns([start(Arithmetic(modulus, object, loop, _PLAIN_CHUNK))], 1, advance))
        primes = list(islice(primes_below(2**self.prime_bits), self._primes()))
        passes = [start(Arithmetic(prime, np.int64, loop, _COMPILED_CHUNK)) for prime in primes]
        residues = take_turns(passes, self._threads(), lambda done: advance(done / len(primes)))
        leaves = list(make_leaves(primes, np.array([list(residues)])))
        tree = ProductTree([leaf.modulus for leaf in leaves], mpz(1), mpz(1))
        return int(tree.lift([leaf.values[0] for leaf in leaves], 1) % tree.modulus)

    def _primes(self) -> int:
        return math.ceil(self.bits / (self.prime_bits - 0.5))

    def _threads(self) -> int:
        return min(self.cores, self._primes()) if self.compiled_seconds > _THREADED_SECONDS else 1

    def _all_compiled_seconds(self) -> float:
        return self.compiled_seconds * math.ceil(self._primes() / self._threads())
