"""Progress, cancelling and the time limit of one training run."""

import math
import time
from collections.abc import Callable
from copy import copy

from svm_core.errors import TimeLimitReached

Report = Callable[[float], None]


class Monitor:
    """Adds up the progress of a run's parts. `on_progress` cancels the run by raising."""

    def __init__(self, on_progress: Report | None = None, time_limit: float | None = None) -> None:
        self._on_progress = on_progress
        self.time_limit = time_limit
        self._worth = 1.0
        # In lists, which the monitors of the run's shares have in common.
        self._done, self._deadline = [0.0], [time.monotonic() + (time_limit or math.inf)]
        self._failures: tuple[list[BaseException], ...] = ([],)  # Of the run, then of each share down to this.

    def share(self, share: float) -> "Monitor":
        """The monitor of a share of this one's work."""
        monitor = copy(self)
        monitor._worth *= share
        monitor._failures += ([],)
        return monitor

    def abandon(self, error: BaseException) -> None:
        """Make this share's work on other threads raise `error` at its next check."""
        self._failures[-1].append(error)

    def excuse(self, seconds: float) -> None:
        """Do not count so much of the time that has passed against the limit."""
        self._deadline[0] += seconds

    def part(self, share: float) -> Report:
        """The function that a part, worth `share` of the work, calls often with how far it has come."""
        reached = 0.0

        def report(fraction: float) -> None:
            nonlocal reached
            if fraction > reached:
                self._done[0] += self._worth * share * (fraction - reached)
                reached = fraction
            self.check()

        return report

    def check(self) -> None:
        for failures in self._failures:
            if failures:
                raise failures[0]
        if time.monotonic() > self._deadline[0]:
            raise TimeLimitReached(
                f"Training had not converged at its time_limit of {self.time_limit:g} seconds. "
                "Raise time_limit, or make the problem easier: scale the columns, lower C or raise tol."
            )
        if self._on_progress:
            self._on_progress(min(self._done[0], 1.0))
