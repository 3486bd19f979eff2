"""`/predict` under load, with a key on: beside FastAPI + onnxruntime, and while training fills every core."""

import os
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.cases import Case
from benchmarks.contenders import LIBSVM, ONNX, Run
from benchmarks.data import Split, load
from benchmarks.measure import Failed
from benchmarks.results import OUR, Entry, Row
from benchmarks.servers import Load, Server, load_predict, our_server, require_wrk, started

CONNECTIONS = 32
BATCH_ROWS, BATCH_CONNECTIONS = 900, 4


def serving_rows(case: Case, run: Run, *, one_row: float, batch: float, seconds: int = 4) -> list[Row]:
    """The server has one core, and wrk another."""
    require_wrk()
    split, cores = load(case.data, run.folder), sorted(os.sched_getaffinity(0))
    rows = split.X_test[:BATCH_ROWS].round(6).tolist()

    def measure(server: Server, model_id: str) -> tuple[Any, Load, Load]:
        one, many = ({"model_id": model_id, "features": part} for part in (rows[:1], rows))
        labels = server.ask("POST", "/predict", json=many)["predictions"]
        load_predict(server, one, CONNECTIONS, 1, cores[-1])  # Warms it up.
        return (
            labels,
            load_predict(server, one, CONNECTIONS, seconds, cores[-1]),
            load_predict(server, many, BATCH_CONNECTIONS, seconds, cores[-1]),
        )

    with our_server(cores[0]) as server:
        found = {OUR: measure(server, _train(server, case, split))}
    if ONNX in run.contenders:
        with TemporaryDirectory() as folder:
            (model := Path(folder, "model.onnx")).write_bytes(_onnx_model(case, split))
            with started([sys.executable, "-m", "benchmarks.onnx_peer", str(model)], cores[0]) as server:
                found[ONNX.title] = measure(server, "model")
        if found[ONNX.title][0] != found[OUR][0]:
            raise Failed("The two servers answer with different labels.")
    rates = {who: Entry(one.requests_per_second) for who, (_, one, _) in found.items()}
    p99s = {who: Entry(one.p99_milliseconds) for who, (_, one, _) in found.items()}
    batches = {who: Entry(many.requests_per_second) for who, (_, _, many) in found.items()}
    return [
        Row("1 row", f"{CONNECTIONS} connections", rates, "requests/s", at_least=one_row),
        Row("1 row, p99", f"{CONNECTIONS} connections", p99s, "ms", at_least=1),
        Row(f"{len(rows)} rows", f"{BATCH_CONNECTIONS} connections", batches, "requests/s", at_least=batch),
    ]


def busy_rows(case: Case, run: Run, *, at_most: float, seconds: int = 4) -> list[Row]:
    require_wrk()
    split, random = load(case.data, run.folder), np.random.default_rng(0)
    noise = {  # Random labels at a large C: this outlasts the load.
        "features": random.normal(size=(100_000, 20)).round(2).tolist(),
        "labels": random.integers(2, size=100_000).tolist(),
    }
    with our_server() as server:
        body = {"model_id": _train(server, case, split), "features": split.X_test[:1].round(6).tolist()}
        load_predict(server, body, CONNECTIONS, 2)  # Warms it up.
        idle = load_predict(server, body, CONNECTIONS, seconds)
        settings = {"kernel": "rbf", "C": 100, "wait": 2, "time_limit": 60}
        job = f"/models/{server.ask('POST', '/train', json=noise | settings)['id']}"
        before = server.ask("GET", job)["status"]
        busy = load_predict(server, body, CONNECTIONS, seconds)
        if {before, server.ask("GET", job)["status"]} != {"training"}:
            raise Failed("Training did not last for the whole load.")
        server.ask("DELETE", job)
    entries = {
        who: Entry(found.p99_milliseconds, figures={"requests/s": f"{found.requests_per_second:,.0f}"})
        for who, found in ((OUR, busy), ("idle", idle))
    }
    return [Row("1 row, p99", f"{CONNECTIONS} connections", entries, "ms", at_most=at_most)]


def _train(server: Server, case: Case, split: Split) -> str:
    rows = {"features": split.X_train.tolist(), "labels": split.y_train.tolist()}
    return server.train(json=rows | case.settings | {"kernel": "rbf", "scale": "none"})


def _onnx_model(case: Case, split: Split) -> bytes:
    from skl2onnx import to_onnx

    model = LIBSVM.build(case).fit(split.X_train, split.y_train)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # The converter's own.
        graph = to_onnx(model, split.X_train[:1].astype(np.float32), options={"zipmap": False})
    return bytes(graph.SerializeToString())
