"""How far long work has come: told to a function, or drawn as a bar where someone is watching."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TextIO

QUIET_SECONDS, SECONDS_PER_FRAME = 0.5, 0.1
WIDTH = 60

Stage = Literal["reading", "training", "predicting", "scoring", "drawing"]


class Progress(NamedTuple):
    stage: Stage
    fraction: float | None = None  # Of this stage, from 0 to 1, where that is known.
    n_rows: int | None = None  # Else the rows that are done, where they are counted.


Report = Callable[[Progress], Any]
# None asks for a bar in a terminal or a notebook, and True for one anywhere.
Watcher = Report | bool | None


@contextmanager
def reporting(watcher: Watcher) -> Iterator[Report]:
    """The function to tell of progress, from any thread."""
    if callable(watcher):
        yield watcher
        return
    in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
    stream = sys.stdout if in_notebook else sys.stderr  # A notebook shows stderr as an error.
    if watcher is False or stream is None or not (watcher or in_notebook or stream.isatty()):
        yield lambda progress: None
        return
    bar = _Bar(stream)
    bar.start()
    try:
        yield bar.tell
    finally:
        bar.ended.set()
        bar.join()


class _Bar(threading.Thread):
    """A thread of its own keeps the clock running through work that reports nothing, such as compiling."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(daemon=True)
        self.ended, self._stream, self._latest = threading.Event(), stream, Progress("reading")

    def tell(self, progress: Progress) -> None:
        self._latest = progress

    def run(self) -> None:
        if self.ended.wait(QUIET_SECONDS):
            return
        from tqdm import tqdm  # Its text bar needs no widgets in a notebook.

        # With a size given, it also draws in a terminal that reports none.
        with tqdm(total=1, file=self._stream, leave=False, bar_format="{desc}", ncols=WIDTH, nrows=2) as bar:
            while not self.ended.wait(SECONDS_PER_FRAME):
                stage, fraction, n_rows = self._latest
                count = "" if n_rows is None else f"{n_rows:,} rows "
                done = count if fraction is None else "{percentage:3.0f}% |{bar:24}| "
                bar.n, bar.bar_format = fraction or 0, f"{stage.capitalize()} {done}{{elapsed}}"
                bar.refresh()
