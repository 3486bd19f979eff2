"""`/train` on a real server: what it adds to the fit, and whether it leaves memory behind."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from benchmarks.cases import Case
from benchmarks.contenders import Run
from benchmarks.data import Generated, as_csv, load
from benchmarks.measure import Failed, best_in_turns, in_child, megabytes, timed
from benchmarks.results import OUR, Entry, Row
from benchmarks.scale import fit_seconds
from benchmarks.servers import PATIENCE, family, our_server

CLIENTS = 4


def upload_rows(case: Case, run: Run, *, at_most: float, allowance: float) -> list[Row]:
    split = load(case.data, run.folder)
    split = replace(split, X_train=split.X_train.round(6))
    csv = as_csv(split.X_train, split.y_train)
    settings = case.settings | {"kernel": "rbf", "scale": "none", "target": "label"}
    with our_server() as server:
        server.train(content=as_csv(split.X_train[::20], split.y_train[::20]), params=settings)
        entries = best_in_turns(
            {
                OUR: lambda: timed(lambda: server.train(content=csv, params=settings)).seconds,
                "library fit": lambda: in_child(partial(fit_seconds, case, split)),
            }
        )
    entries[OUR] = replace(entries[OUR], figures={"file MB": f"{len(csv) / 1e6:.1f}"})
    return [Row(case.name, split.size, entries, at_most=at_most, allowance=allowance)]


def cycle_rows(run: Run, *, cycles: int, at_most: float) -> list[Row]:
    """The resident memory of the server and its children, after a tenth of the cycles and after all.

    A page that several of them share counts once for each, so this overstates what the host gives them.
    """
    split = Generated(100, 10).load(run.folder)
    rows = split.X_train.round(3).tolist()
    with our_server() as server, ThreadPoolExecutor(CLIENTS) as clients:
        start = time.perf_counter()

        def cycle(_: int) -> None:
            if time.perf_counter() - start > PATIENCE:
                raise Failed(f"{cycles:,} cycles take more than {PATIENCE} seconds.")
            model_id = server.train(json={"features": rows, "labels": split.y_train.tolist(), "kernel": "rbf"})
            server.ask("POST", "/predict", json={"model_id": model_id, "features": rows[:5]})
            server.ask("DELETE", f"/models/{model_id}")

        def resident_after(count: int) -> float:
            list(clients.map(cycle, range(count)))
            return sum(megabytes("VmRSS", pid) for pid in family(server.pid))

        early, late = resident_after(cycles // 10), resident_after(cycles - cycles // 10)
        rate = cycles / (time.perf_counter() - start)
    entries = {OUR: Entry(late, figures={"cycles/s": f"{rate:.0f}"}), "after a tenth": Entry(early)}
    return [Row(f"{cycles:,} cycles", split.size, entries, "MB", at_most=at_most)]
