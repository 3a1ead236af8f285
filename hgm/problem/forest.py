"""Spanning forests of the graph whose nodes are rows and columns and whose edges are the non-empty cells.

Rescaling rows and columns of p changes no probability, and can make p 1 on any forest. Every other
non-empty cell closes one cycle of the forest, and the odds ratios around those cycles are the parameters.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from hgm.arithmetic.arrays import Array

Cell = tuple[int, int]
Cycle = dict[Cell, int]  # signs, +1 and -1 in turn; adding a cycle to a table keeps its margins


class Forest:
    """Takes the non-empty cells in the order given, skipping those that close a cycle. Column j is node m + j."""

    def __init__(self, shape: tuple[int, int], cells: Iterable[Cell]) -> None:
        m, n = shape
        self.mask = np.zeros(shape, dtype=bool)
        self.free = np.zeros(shape, dtype=bool)  # the cells that close a cycle
        leader = list(range(m + n))

        def find(node: int) -> int:
            while leader[node] != node:
                leader[node] = leader[leader[node]]
                node = leader[node]
            return node

        touching = defaultdict(list)
        for i, j in cells:
            if find(i) == find(m + j):
                self.free[i, j] = True
                continue
            leader[find(m + j)] = find(i)
            self.mask[i, j] = True
            touching[i].append((m + j, (i, j)))
            touching[m + j].append((i, (i, j)))

        self.roots = [find(node) for node in range(m + n)]
        self.links: dict[int, tuple[int, Cell]] = {}  # node: its parent and the cell between them, parents first
        queue = sorted(set(self.roots))
        for node in queue:
            for neighbour, cell in touching[node]:
                if neighbour != self.roots[node] and neighbour not in self.links:
                    self.links[neighbour] = node, cell
                    queue.append(neighbour)

    @classmethod
    def heaviest(cls, values: Array) -> "Forest":
        """The forest whose free cells are each the smallest of their cycle."""
        cells = np.argwhere(values)
        order = np.argsort(-values[values != 0], kind="stable")
        return cls(values.shape, map(tuple, cells[order].tolist()))

    def cycle_sums(self, values: Array) -> Array:
        """The signed sum of `values` around each free cell's cycle, and 0 elsewhere. Further axes are carried along."""
        m, n = self.mask.shape
        shifts = np.zeros((m + n, *values.shape[2:]))
        for node, (parent, cell) in self.links.items():
            shifts[node] = values[cell] - shifts[parent]
        sums: Array = values - shifts[:m, None] - shifts[None, m:]
        sums[~self.free] = 0
        return sums

    def flows(self) -> dict[Cell, Array]:
        """Adding `flows[cell] @ change` to each cell of the forest changes the margins, rows first, by `change`."""
        signs = np.repeat([1, -1], self.mask.shape)
        beyond = np.diag(signs)  # for each node, the signs of the nodes that hang from it
        for node, (parent, _) in reversed(self.links.items()):
            beyond[parent] += beyond[node]
        return {cell: signs[node] * beyond[node] for node, (_, cell) in self.links.items()}

    def cycle(self, cell: Cell) -> Cycle | None:
        """The cycle that a cell outside the forest closes; None if no path joins its row and column."""
        ends = cell[0], len(self.mask) + cell[1]
        if self.roots[ends[0]] != self.roots[ends[1]]:
            return None
        signs = {cell: 1}
        for node in ends:
            sign = -1
            while node in self.links:
                node, edge = self.links[node]
                signs[edge] = signs.get(edge, 0) + sign
                sign = -sign
        return {edge: sign for edge, sign in signs.items() if sign}


def around(cycle: Cycle, values: Array) -> float:
    return float(sum(sign * values[cell] for cell, sign in cycle.items()))
