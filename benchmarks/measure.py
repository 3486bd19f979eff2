"""Times work in a process of its own, so that no contender inherits another's threads or memory."""

import math
import multiprocessing
import re
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from joblib import parallel_config
from sklearn.exceptions import ConvergenceWarning

from benchmarks.contenders import OURS, Contender
from benchmarks.results import Entry

LONGEST_SECONDS = 600.0
_TURNS, _LONGEST_TURNS = 3, 60
Result = TypeVar("Result")


class Failed(Exception):
    """A measurement could not be made."""


class Stopped(Failed):
    """The work ran past its limit."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: Any  # Of the first run, as is the memory.
    peak_megabytes: float
    added_megabytes: float


def timed(work: Callable[[], object], limit: float = 0) -> Timed:
    """The best of five runs: fewer once they add up to 1 s, more until they add up to 0.1 s.

    A first run that takes longer than `limit` ends this process, so give one only under `in_child`.
    """
    resident = _reset_peak_megabytes()
    signal.setitimer(signal.ITIMER_REAL, limit)
    first, result = clocked(work)
    signal.setitimer(signal.ITIMER_REAL, 0)
    peak, runs, total = megabytes("VmHWM"), [first], first
    while total < (1 if len(runs) < 5 else 0.1):
        runs.append(clocked(work)[0])
        total += runs[-1]
    return Timed(min(runs), result, peak, peak - resident)


def best_in_turns(works: Mapping[str, Callable[[], float]]) -> dict[str, Entry]:
    """Each work's least seconds. They take turns, so that a slow spell of the host falls on all alike."""
    best, start = dict.fromkeys(works, math.inf), time.perf_counter()
    for _ in range(_TURNS):
        best = {who: min(best[who], work()) for who, work in works.items()}
        if time.perf_counter() - start > _LONGEST_TURNS:
            break
    return {who: Entry(seconds) for who, seconds in best.items()}


def clocked(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def in_child(work: Callable[[], Result]) -> Result:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.warm"])
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_work_here, args=(work, sender))
    child.start()
    sender.close()
    try:
        result: Result = receiver.recv()
        return result
    except EOFError:  # Any traceback has been printed.
        child.join()
        if child.exitcode == -signal.SIGALRM:
            raise Stopped("It ran past its time limit.") from None
        raise Failed(f"Its process ended with status {child.exitcode}.") from None
    finally:
        child.kill()
        child.join()
        receiver.close()


def race(contenders: Iterable[Contender], enter: Callable[[Contender, float], Entry]) -> dict[str, Entry]:
    """`enter` each with a limit in seconds, which stops a peer once it cannot be the fastest one."""
    entries, limit = {}, LONGEST_SECONDS
    for contender in contenders:
        try:
            entry = enter(contender, limit)
        except Stopped:
            entry = Entry(limit, stopped=True, fault="It did not finish." if contender == OURS else "")
        except Failed as error:  # A peer that failed might have been the fastest, so this is a miss too.
            entry = Entry(None, fault=str(error))
        if contender != OURS and entry.value:
            limit = min(limit, entry.value + 0.3)  # A first run can be that much slower than the best.
        entries[contender.title] = entry
    return entries


def megabytes(field: str, process: int | str = "self") -> float:
    if sys.platform != "linux":
        return math.nan
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())[0]) * 1024e-6


def _reset_peak_megabytes() -> float:
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # Lowers the high-water mark to what is resident now.
    return megabytes("VmHWM")


def _work_here(work: Callable[[], object], parent: Connection) -> None:
    # A peer's folds stay in this process, where their memory is counted and they can be stopped.
    parallel_config(backend="threading")
    warnings.simplefilter("ignore", ConvergenceWarning)  # The objective shows it.
    parent.send(work())
