"""How far a long call has come: told to a callback, or drawn as a bar where someone is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, TextIO

WIDTH, SECONDS_PER_FRAME, QUIET_SECONDS = 24, 0.1, 0.5


class Progress(NamedTuple):
    stage: Literal["uploading", "queued", "training", "ready", "failed", "downloading"]
    fraction: float  # Of this stage, from 0 to 1.
    model_id: str | None = None


Report = Callable[[Progress], object]


@contextmanager
def reporting(wanted: bool | Report | None) -> Iterator[Report]:
    """None asks for a bar in a terminal or a notebook, and True for one anywhere."""
    if callable(wanted):
        yield wanted
        return
    in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
    stream = sys.stdout if in_notebook else sys.stderr  # A notebook shows stderr as an error.
    if wanted is False or stream is None or not (wanted or in_notebook or stream.isatty()):
        yield lambda progress: None
        return
    bar = _Bar(stream)
    try:
        yield bar.show
    finally:
        bar.close()


class _Bar:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._line, self._latest = stream, "", ""
        self._next_frame = time.monotonic() + QUIET_SECONDS  # A quick transfer shows nothing.

    def show(self, progress: Progress) -> None:
        stage, fraction, model_id = progress
        self._latest = f"{stage:<11} [{'#' * int(WIDTH * fraction):<{WIDTH}}] {fraction:4.0%} {model_id or ''}"
        if model_id or time.monotonic() >= self._next_frame:
            self._draw()

    def close(self) -> None:
        if self._line:
            self._draw()
            print(file=self._stream, flush=True)

    def _draw(self) -> None:
        if self._latest != self._line:
            print(f"\r{self._latest}", end="", file=self._stream, flush=True)
        self._line, self._next_frame = self._latest, time.monotonic() + SECONDS_PER_FRAME
