"""Shapley values: what each player adds to a coalition, averaged over the orders in which they could join."""

from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np


@dataclass(frozen=True)
class AllCoalitions:
    """Exact. Coalition number k holds the players whose bits are set in k."""

    n_players: int

    def __len__(self) -> int:
        return 1 << self.n_players

    def members(self, span: slice) -> np.ndarray:
        """coalitions × players."""
        return _bits(self.n_players)[span]

    def shares(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(_weights(self.n_players) @ (values - values[0]))


@dataclass(frozen=True)
class SomeOrders:
    """The coalitions on the way from none to all, in some orders.

    Each order is also taken backwards, which makes the shares exact where no three players act together.
    """

    places: np.ndarray  # orders × players: how many join before each.

    def __len__(self) -> int:
        return self.places.size + len(self.places)

    def members(self, span: slice) -> np.ndarray:
        orders, sizes = np.divmod(np.arange(*span.indices(len(self))), self.places.shape[1] + 1)
        return np.asarray(self.places[orders] < sizes[:, None])

    def shares(self, values: np.ndarray) -> np.ndarray:
        gains = np.diff(values.reshape(len(self.places), -1))
        return np.asarray(np.take_along_axis(gains, self.places, 1).mean(axis=0))


Coalitions = AllCoalitions | SomeOrders


def coalitions(n_players: int, affordable: int, random: np.random.Generator) -> Coalitions:
    """At most `affordable` of them, but never less than one order and its reverse."""
    if n_players < affordable.bit_length():
        return AllCoalitions(n_players)
    places = random.random((max(1, affordable // (2 * n_players + 2)), n_players)).argsort()
    return SomeOrders(np.concatenate([places, n_players - 1 - places]))


@cache
def _bits(n_players: int) -> np.ndarray:
    return np.asarray(np.arange(1 << n_players)[:, None] >> np.arange(n_players) & 1, np.bool_)


@cache
def _weights(n_players: int) -> np.ndarray:
    """players × coalitions. A coalition counts for those in it, and against the others."""
    members = _bits(n_players).T
    chances = np.array([1 / (n_players * comb(n_players - 1, size)) for size in range(n_players)])
    return np.asarray(np.where(members, 1, -1) * chances[members.sum(axis=0) - members])
