import bz2
import gzip
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from svm_core.data.readers import Hints, limits, read_chunks, read_file
from svm_core.errors import InvalidData
from svm_core.params import FileOptions
from tests.svm_core.readers.conftest import saved

ZEROS = np.zeros((2000, 100))
PACKED = {
    "gzip": lambda: gzip.compress(b"0,0\n" * 500_000),
    "bzip2": lambda: bz2.compress(b"0,0\n" * 100_000),
    "npz": lambda: saved(np.savez_compressed, X=ZEROS),
    "mat": lambda: saved(savemat, {"X": ZEROS}, do_compression=True),
    "parquet": lambda: saved(pd.DataFrame({"a": ["x" * 1000] * 5000}).to_parquet),
}


@pytest.mark.parametrize("form", PACKED)
def test_a_file_that_expands_too_far_is_refused(read, monkeypatch, form):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 100_000)
    with pytest.raises(InvalidData, match="decompresses to more than"):
        read(PACKED[form]())


PAST_A_LIMIT = {
    "limit is 100,000": lambda: "1," * 100_001 + "1\n",
    "limit of 50,000,000 columns": lambda: "1 99999999999:1\n",
    "longer than 16,777,216": lambda: "a" * (2**24 + 1),
    "more than 32 deep": lambda: '{"a":' * 40 + "1" + "}" * 40,
    "nested more than": lambda: "[" * 100_000,
    "lacks nearly all": lambda: "".join(f'{{"{key}": 1}}\n' for key in range(5000)),
    "at the end span 500 columns": lambda: json.dumps({f"c{key}": {key: 1} for key in range(500)}),
    "on line 528 span 500 columns": lambda: "@relation r\n" + "@attribute a real\n" * 500 + "@data\n" + "{0 1}\n" * 99,
}


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(read, monkeypatch, message):
    monkeypatch.setattr(limits, "MOST_ABSENT_KEYS", 10_000)
    with pytest.raises(InvalidData, match=message):
        read(PAST_A_LIMIT[message](), header=True)


@pytest.mark.parametrize("data", ["1,2\n" * 11, "1 1:1\n" * 11, '{"a": 1}\n' * 11, saved(np.save, ZEROS[:11])])
def test_the_limit_on_rows_spares_chunks(put, monkeypatch, data):
    monkeypatch.setattr(limits, "MOST_ROWS", 10)
    arguments = put(data), FileOptions(), Hints()
    with pytest.raises(InvalidData, match="more than 10 rows"):
        read_file(*arguments)
    assert sum(chunk.table.n_rows for chunk in read_chunks(*arguments)) == 11


@pytest.mark.parametrize("line", ["1,{}\n", '{{"a": "{}"}}\n', "1 1:1 #{}\n"])
def test_chunks_do_not_hold_the_file(put, monkeypatch, line):
    monkeypatch.setattr(limits, "CHUNK_CHARACTERS", 2**17)
    text = line.format("word" * 1000) * 3000
    path = put(gzip.compress(text.encode(), 1))
    next(read_chunks(path, FileOptions(), Hints()))  # Imports would count too.
    tracemalloc.start()
    try:
        rows = sum(chunk.table.n_rows for chunk in read_chunks(path, FileOptions(), Hints()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rows == 3000
    assert peak < len(text) / 2


def test_libsvm_text_takes_memory_for_its_values_and_not_for_its_indices(put, small_chunks):
    path = put("1 1:1\n0 49000000:1\n" * 20)
    read_file(path, FileOptions(), Hints())  # Imports would count too.
    tracemalloc.start()
    try:
        cells = read_file(path, FileOptions(), Hints()).table.cells
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (cells.shape, cells.nnz) == ((40, 49_000_000), 40)
    assert peak < 1_000_000
