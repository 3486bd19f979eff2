"""A model of each kind, by its alias, and rows that it takes."""

from typing import NamedTuple

import orjson

from tests.integration.helpers import TINY

LIBSVM_MODEL = (
    b"svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 -1\nnr_sv 1 1\nSV\n"
    b"1 1:1 2:0.5\n-1 1:-1\n"
)
N_SPARES = 5


class Sample(NamedTuple):
    records: list[dict]
    labels: list | None
    settings: dict

    @property
    def rows(self):
        return {"features": self.records} | ({"labels": self.labels} if self.labels else {})

    @property
    def file(self):
        """JSON Lines, with the labels under `y`."""
        labels = [{"y": label} for label in self.labels] if self.labels else [{}] * len(self.records)
        return b"".join(orjson.dumps(row | label) + b"\n" for row, label in zip(self.records, labels, strict=True))

    @property
    def tensors(self):
        columns = {name: [record[name] for record in self.records] for name in self.records[0]}
        return [
            {"name": name, "datatype": "BYTES" if str in map(type, cells) else "FP64", "shape": [len(cells)]}
            | {"data": cells}
            for name, cells in columns.items()
        ]


POINTS = [{"x0": n % 6 + n / 50, "x1": n * 7 % 5} for n in range(30)]
MIXED = [
    {"size": None if n == 4 else 100 * n, "colour": ("red", "blue")[n % 2], "day": f"2024-{n % 12 + 1:02}-15"}
    for n in range(30)
]
TEXTS = [{"text": f"{('win a free prize', 'see you at the meeting')[n % 2]} on day {n} of this"} for n in range(30)]
SAMPLES = {
    "textbook": Sample([{"x0": a, "x1": b} for a, b in TINY["features"]], TINY["labels"], {"solver": "platt"}),
    "classes": Sample(POINTS, [n % 6 // 2 for n in range(30)], {"probability": True, "search": {"C": [1, 10]}}),
    "mixed": Sample(MIXED, [n % 2 == 0 for n in range(30)], {"cv": 2, "threshold": "f1"}),
    "text": Sample(TEXTS, ["spam", "ham"] * 15, {}),
    "regression": Sample(POINTS, [n % 6 * 1.5 for n in range(30)], {"task": "regression", "kernel": "linear"}),
    "novelty": Sample(POINTS, None, {"task": "novelty"}),
    "imported": Sample(POINTS, [1, -1] * 15, {}),
}
