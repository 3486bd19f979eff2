"""Divide rows into parts, each with its share of every class."""

import numpy as np


def deal(strata: np.ndarray, groups: np.ndarray | None, shares: np.ndarray, seed: int) -> np.ndarray:
    """The part of each row. Rows of one group stay together. `shares` are equal, or there are two."""
    if groups is not None:
        return _deal_groups(strata, np.unique(groups, return_inverse=True)[1], shares, seed)
    shuffled, turns = np.random.default_rng(seed).permutation(len(strata)), np.arange(len(strata))
    if len(shares) == 2:
        hands = np.diff(np.floor(np.append(turns, len(turns)) * shares[1] + 0.5)).astype(np.intp)
    else:
        hands = turns % len(shares)
    parts = np.empty(len(strata), np.intp)
    parts[shuffled[np.argsort(strata[shuffled], kind="stable")]] = hands
    return parts


def in_order(times: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The part of each row, earliest first. Rows of one time stay together."""
    starts = np.minimum(np.round(np.cumsum(shares[:-1]) * len(times)).astype(np.intp), len(times) - 1)
    return np.searchsorted(np.sort(times)[starts], times, side="right")


def _deal_groups(strata: np.ndarray, groups: np.ndarray, shares: np.ndarray, seed: int) -> np.ndarray:
    """Largest group first, each to the part that is shortest of the group's class."""
    sizes = np.bincount(groups)
    # A group counts as of its rarest class, which is the hardest to spread.
    rarity = np.argsort(np.argsort(np.bincount(strata)))
    kinds = np.full(len(sizes), len(rarity))
    np.minimum.at(kinds, groups, rarity[strata])
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    loads, totals = np.zeros((len(rarity), len(shares))), np.zeros(len(shares))
    parts = np.empty(len(sizes), np.intp)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        part = parts[group] = ((loads[kinds[group]] + totals / len(groups)) / shares).argmin()
        loads[kinds[group], part] += sizes[group]
        totals[part] += sizes[group]
    return np.asarray(parts[groups])
