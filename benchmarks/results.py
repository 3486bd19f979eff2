"""Measurements, their ratios and targets, and the JSON file that keeps them between runs."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

OUR = "ours"
ROUNDING = 1e-9


@dataclass(frozen=True)
class Entry:
    """One contender's measurement."""

    value: float | None
    stopped: bool = False  # The true value is larger.
    saved: bool = False  # It comes from an earlier run.
    fault: str = ""
    primal: float | None = None
    figures: dict[str, str] = field(default_factory=dict)  # Ours become columns.
    details: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    name: str
    size: str
    entries: dict[str, Entry]
    unit: str = "s"  # Less is better, unless it ends in "/s".
    at_least: float = 0  # Times as fast as the best peer.
    at_most: float = 0  # Times the peer's value, plus `allowance`.
    allowance: float = 0
    note: str = ""

    @property
    def ours(self) -> Entry:
        return self.entries.get(OUR, Entry(None))

    @property
    def peers(self) -> list[Entry]:
        return [entry for who, entry in self.entries.items() if who != OUR and entry.value]

    @property
    def ratio(self) -> float | None:
        """How many times as fast as the best peer we are; under `at_most`, our value over the peer's."""
        values = [entry.value for entry in self.peers if entry.value]
        if not values or not self.ours.value or self.ours.stopped:
            return None
        if self.at_most or self.unit.endswith("/s"):
            return self.ours.value / max(values)
        return min(values) / self.ours.value

    @property
    def primal_excess(self) -> float | None:
        """How far our objective lies above the best peer's, as a share of it."""
        peers = [entry.primal for entry in self.peers if entry.primal]
        return self.ours.primal / min(peers) - 1 if peers and self.ours.primal else None

    @property
    def target(self) -> str:
        if self.at_least:
            return f"≥ {self.at_least:g}×"
        terms = [f"{self.at_most:g}×"] * bool(self.at_most)
        terms += [f"{self.allowance:g} {self.unit}"] * bool(self.allowance)
        return f"≤ {' + '.join(terms)}" if terms else ""

    @property
    def misses(self) -> list[str]:
        found = [f"{who}: {entry.fault}" for who, entry in self.entries.items() if entry.fault]
        if self.ratio and self.ratio < self.at_least:
            found.append(f"{self.ratio:.2f}× is under {self.at_least:g}×.")
        if self.ours.value and (self.at_most or self.allowance):
            most = self.allowance + self.at_most * max((peer.value or 0 for peer in self.peers), default=0)
            if not self.ours.value <= most:
                found.append(f"{self.ours.value:.4g} {self.unit} is over {most:.4g} {self.unit}.")
        if self.primal_excess and not self.primal_excess <= ROUNDING:
            found.append(f"Our objective is worse than the peer's, by {self.primal_excess:.1e} of it.")
        return found


@dataclass
class Results:
    machine: str
    suites: dict[str, dict[str, list[Row]]] = field(default_factory=dict)  # By suite, then by job.

    def record(self, suite: str, job: str, rows: list[Row]) -> None:
        """Replace the job's rows. A peer that was not run again keeps its entry, marked as saved."""
        jobs = self.suites.setdefault(suite, {})
        earlier = {(row.name, row.size): row.entries for row in jobs.get(job, [])}
        jobs[job] = [_with_saved_peers(row, earlier.get((row.name, row.size), {})) for row in rows]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part")
        draft.write_text(json.dumps(asdict(self), indent=1))
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> "Results":
        return TypeAdapter(cls).validate_python(json.loads(path.read_text()))


def _with_saved_peers(row: Row, earlier: dict[str, Entry]) -> Row:
    absent = [who for who in earlier if who != OUR and who not in row.entries]
    return replace(row, entries=row.entries | {who: replace(earlier[who], saved=True) for who in absent})
