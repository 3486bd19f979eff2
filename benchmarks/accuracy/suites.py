"""What is measured, and the targets. Each suite yields the lines of one table."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.accuracy import tables
from benchmarks.accuracy.contenders import catboost, error, lightgbm, measured, our_model, ours
from benchmarks.accuracy.tables import Source, Split
from benchmarks.measure import clocked, in_child, megabytes, timed

Line = dict[str, str]
MISSED = "✗"

_TEXTBOOK = partial(ours, kernel="rbf")
_FEW_ROWS, _FEW_ROWS_SEEDS = (50, 100, 200), range(3)
_NOISE = 1.03  # How far two equally good models may lie apart in a geometric mean.


def _judged(value: float, most: float | None, digits: str = ".3f") -> str:
    return f"{value:{digits}}" + ("" if most is None else f" (≤ {most:g})" + f" {MISSED}" * (value > most))


def against_boosting(sources: Mapping[str, Source], most: Mapping[str, float], folder: Path) -> Iterator[Line]:
    """Errors and seconds as ratios to CatBoost's. The search gets CatBoost's time as its budget."""
    ratios: list[dict[str, float]] = []
    for name, source in sources.items():
        split = source.load(folder)
        peer, default = measured(catboost, split), measured(ours, split)
        search = measured(partial(ours, search="auto", time_budget=peer.seconds), split)
        results = {"LightGBM": measured(lightgbm, split), "rbf": measured(_TEXTBOOK, split)}
        errors = {who: found.error / peer.error for who, found in (results | {"default": default}).items()}
        errors["search"] = search.error / peer.error
        ratios.append(errors | {"default's time": default.seconds / peer.seconds})
        ratios[-1]["search's time"] = search.seconds / peer.seconds
        line = {"table": name, "size": _size(split), "CatBoost": f"{peer.error:.4g} in {peer.seconds:.2g} s"}
        yield line | {column: f"{ratio:.2f}" for column, ratio in ratios[-1].items()}
    means = {column: geometric_mean(each[column] for each in ratios) for column in ratios[0]}
    yield {"table": "**geometric mean**"} | {column: _judged(mean, most.get(column)) for column, mean in means.items()}
    yield {"table": "worst", "default": _judged(max(each["default"] for each in ratios), most.get("worst"), ".2f")}


def against_textbook(folder: Path) -> Iterator[Line]:
    for name, source in tables.ARRAYS.items():
        split = source.load(folder)
        textbook, default = measured(_TEXTBOOK, split), measured(ours, split)
        found = {
            who: f"{each.error:.4g} in {each.seconds:.2g} s" for who, each in (("rbf", textbook), ("default", default))
        }
        yield {"table": name, "size": _size(split), **found, "ratio": _judged(default.error / textbook.error, _NOISE)}


def few_rows(folder: Path) -> Iterator[Line]:
    """The default's error over that of `kernel: rbf`, on samples of every table. Each table counts once."""
    splits = [source.load(folder) for source in (tables.GIVEN | tables.FURTHER | tables.ARRAYS).values()]
    for count in _FEW_ROWS:
        ratios, seconds = [], []
        for split in splits:
            samples = [split._replace(train=split.train.sample(count, random_state=seed)) for seed in _FEW_ROWS_SEEDS]
            pairs = [(measured(ours, sample), measured(_TEXTBOOK, sample)) for sample in map(_known, samples) if sample]
            if pairs:
                ratios.append(sum(pair[0].error for pair in pairs) / sum(pair[1].error for pair in pairs))
                seconds.append(min(pair[0].seconds for pair in pairs))
        yield {
            "rows": str(count),
            "geometric mean": _judged(geometric_mean(ratios), 1),
            "tables where it is better": f"{np.count_nonzero(np.less(ratios, 1))} of {len(ratios)}",
            "worst": f"{max(ratios):.2f}",
            "longest training, s": _judged(max(seconds), 0.3, ".2f"),
        }


def _known(split: Split) -> Split | None:
    """With only the test rows whose class the training rows have; None if that is just one."""
    labels, test = split.train[split.target], split.test[:2000]
    if split.task == "regression":
        return split._replace(test=test)
    return split._replace(test=test[test[split.target].isin(labels)]) if labels.nunique() > 1 else None


def long_tables(folder: Path) -> Iterator[Line]:
    yield in_child(partial(_long, "covtype", partial(tables.ArrayTable("covtype").load, folder), 0.035, 20))
    yield in_child(partial(_long, "flights", partial(tables.FolderTable("flights").load, folder), 0.21, 20))
    yield in_child(partial(_long, "generated", partial(tables.generated, 5_000_000), None, 300))


def _long(name: str, load: Callable[[], Split], most_error: float | None, most_seconds: float) -> Line:
    split = load()
    seconds, predict = clocked(partial(ours, split))
    gigabytes, is_rate = megabytes("VmHWM") / 1000, name == "covtype"

    def judge(scores: np.ndarray, middle: float) -> float:
        truth = split.test[split.target]
        return float(np.mean((scores > middle) != (truth == truth.max()))) if is_rate else error(split, scores)

    peer_seconds, peer = clocked(partial(lightgbm, split))
    return {
        "table": name,
        "size": _size(split),
        "measure": "error rate" if is_rate else "1 - AUC",
        "LightGBM": f"{judge(peer(), 0.5):.4f} in {peer_seconds:.2g} s",
        "default": _judged(judge(predict(), 0), most_error, ".4f"),
        "seconds": _judged(seconds, most_seconds, ".1f"),
        "peak GB, with the table": _judged(gigabytes, 4, ".2f"),
    }


def prediction(folder: Path) -> Iterator[Line]:
    """The default model's time over that of `kernel: rbf`."""
    ratios: list[dict[str, float]] = []
    for name, source in tables.GIVEN.items():
        split = source.load(folder)
        models, queries = (our_model(split), our_model(split, kernel="rbf")), split.test.drop(columns=split.target)
        sizes = {
            "one row": queries[:1].astype(object).where(queries[:1].notna(), None).to_dict("records"),
            "batch": queries,
        }
        seconds = {
            size: [timed(partial(model.predict, rows)).seconds for model in models] for size, rows in sizes.items()
        }
        ratios.append({size: default / textbook for size, (default, textbook) in seconds.items()})
        counts = " / ".join(f"{model.summary.n_support:,}" for model in models)
        yield {"table": name, "support vectors": counts} | {size: f"{ratio:.2f}" for size, ratio in ratios[-1].items()}
    means = {size: _judged(geometric_mean(each[size] for each in ratios), 2, ".2f") for size in ratios[0]}
    yield {"table": "**geometric mean**"} | means


def _size(split: Split) -> str:
    return f"{len(split.train):,} × {split.train.shape[1] - 1}"


_GIVEN_TARGETS = {"default": 0.965, "worst": 1.12, "default's time": 0.2, "search": 0.95, "search's time": 1}
SUITES: dict[str, Callable[[Path], Iterator[Line]]] = {
    "main": partial(against_boosting, tables.GIVEN, _GIVEN_TARGETS),
    "further": partial(against_boosting, tables.FURTHER, {}),
    "untouched": partial(against_boosting, tables.UNTOUCHED, {"default": 1, "search": 0.98}),
    "arrays": against_textbook,
    "few-rows": few_rows,
    "long": long_tables,
    "prediction": prediction,
}
