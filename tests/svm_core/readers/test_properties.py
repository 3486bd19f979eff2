"""Files from independent writers read back exactly, and broken ones are read or cleanly refused."""

import bz2
import csv
import gzip
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from svm_core.data.readers import Hints, limits
from svm_core.errors import InvalidData
from tests.svm_core.readers.conftest import rows_of, saved
from tests.svm_core.readers.test_archives import zipped
from tests.svm_core.readers.test_arff import HEADER
from tests.svm_core.readers.test_workbooks import xls

WRITERS = {
    "csv": lambda frame, file: frame.to_csv(file, index=False),
    "quoted": lambda frame, file: frame.to_csv(file, index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "german": lambda frame, file: frame.to_csv(file, index=False, sep=";", decimal=","),
    "tsv": lambda frame, file: frame.to_csv(file, index=False, sep="\t", encoding="utf-16"),
    "xlsx": lambda frame, file: frame.to_excel(file, index=False),
    "parquet": lambda frame, file: frame.to_parquet(file, row_group_size=7),
    "arrow": lambda frame, file: frame.to_feather(file, chunksize=7),
    "json by column": lambda frame, file: frame.to_json(file),
    "json": lambda frame, file: frame.to_json(file, orient="records", indent=2),
    "jsonl": lambda frame, file: frame.to_json(file, orient="records", lines=True, force_ascii=False),
}


def random_frame(rng):
    rows = rng.integers(1, 30)
    pieces = ["a", "猫", " ", ",", ";", '"', "\n", "'", "|", "é", "#", "1", ":", "\\"]
    columns = {
        "count": rng.integers(-(10**9), 10**9, rows).astype(float),
        "size": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(-9999, 9999, rows) / 4),
        "text": [f"a{''.join(rng.choice(pieces, rng.integers(8)))}z" for _ in range(rows)],
        "label": rng.choice(["yes", "no"], rows),
    }
    return pd.DataFrame(columns)[list(rng.permutation(list(columns)))]


def written(form, frame):
    return saved(lambda file: WRITERS[form](frame, file))


@pytest.mark.parametrize("form", WRITERS)
def test_what_pandas_writes_reads_back(read, monkeypatch, form):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 300)
    monkeypatch.setattr(limits, "CHUNK_CELLS", 40)
    rng = np.random.default_rng(0)
    for pack in [bytes, gzip.compress, bz2.compress] * 3:
        frame = random_frame(rng)
        table = read(pack(written(form, frame)), Hints(expected_names=("label",))).table
        assert table.names == tuple(frame)
        assert rows_of(table) == frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def test_floats_read_back_to_the_last_bit(read):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 5)) * 10.0 ** rng.integers(-90, 90, (200, 5))
    np.testing.assert_array_equal(read(saved(np.savetxt, values)).table.cells, values)


def test_what_scikit_learn_writes_as_libsvm_reads_back(read):
    rng = np.random.default_rng(0)
    rows, labels = rng.integers(-9, 9, (40, 9)) * (rng.random((40, 9)) < 0.3) / 8, rng.integers(3, size=40)
    text = saved(lambda file: dump_svmlight_file(rows, labels, file, comment="a note", query_id=labels))
    contents = read(text)
    assert (rows_of(contents.table), contents.labels.tolist()) == (rows.tolist(), labels.tolist())


def sound_file(form):
    rows, labels = np.arange(24.0).reshape(8, 3), np.arange(8) % 2
    others = {
        "libsvm": lambda: saved(lambda file: dump_svmlight_file(rows, labels, file)),
        "whitespace": lambda: saved(np.savetxt, rows, fmt="%g"),
        "gzip": lambda: gzip.compress(sound_file("csv"), mtime=0),
        "zip": lambda: zipped({"t.csv": sound_file("csv")}),
        "xls": lambda: xls([["a", "b", "c"], *rows.tolist()]),
        "arff": lambda: (HEADER + "1.5,2,'a b',01/02/2024,yes\n{0 4, 2 c}\n" * 9).encode(),
        "npy": lambda: saved(np.save, rows),
        "npz": lambda: saved(np.savez, X=rows, y=labels),
        "sparse npz": lambda: saved(sparse.save_npz, sparse.csr_array(rows)),
        "mat": lambda: saved(savemat, {"X": rows, "y": labels}),
        "sparse mat": lambda: saved(savemat, {"X": sparse.csc_array(rows), "y": labels}),
    }
    return others[form]() if form in others else written(form, random_frame(np.random.default_rng(1)))


def broken(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        mark = bytes([rng.choice(b'",;\t\n :[]{}#.-e0\\\0\xff')])
        change = rng.choice([b"", mark, mark, rng.randbytes(1), data[at : at + 20]])
        data[at : at + rng.choice([0, 1, 1, 1, 1, 30, len(data)])] = change
    return bytes(data)


@pytest.mark.parametrize("count", [15, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "form",
    [*WRITERS, "libsvm", "whitespace", "gzip", "zip", "xls", "arff", "npy", "npz", "sparse npz", "mat", "sparse mat"],
)
def test_a_broken_file_is_read_or_cleanly_refused(read, put, form, count):
    rng, data, folder = random.Random(form), sound_file(form), str(put("").parent)
    refusals = []
    for _ in range(count):
        try:
            assert read(broken(data, rng)).table.n_rows > 0
        except InvalidData as error:
            refusals.append(str(error))
    assert refusals
    assert not [text for text in refusals if folder in text or "Traceback" in text or len(text) > 1000]


@pytest.mark.parametrize("count", [200, pytest.param(3000, marks=pytest.mark.slow)])
def test_any_short_text_is_read_or_cleanly_refused(read, count):
    rng = random.Random(0)
    pieces = [*'",;\t\n\n\n :[]{}#.a10|\x1f\x0c\xa0', "1:2", "NA", "sep=", "qid:", '"a"', "x0"]
    options = [{}, {}, {"header": True}, {"header": False}, {"decimal": ","}]
    options += [{"delimiter": mark} for mark in (" ", "::", "]", "\\", "猫")]
    accepted = 0
    for _ in range(count):
        text = "".join(rng.choices(pieces, k=rng.randrange(14)))
        with suppress(InvalidData):
            table = read(text, Hints(expected_names=rng.choice([(), ("a",), ("x0",)])), **rng.choice(options)).table
            assert table.n_columns > 0
            assert len(table.lines) == table.n_rows > 0
            accepted += 1
    assert accepted > count / 10
