"""The rows of each case: public sets read from the user's data folder, and generated ones."""

import gzip
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.datasets import load_svmlight_files, make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler

TEST_ROWS = 10_000

Array = NDArray[Any]
Matrix = Any  # A float64 array or CSR matrix.


@dataclass(frozen=True)
class Split:
    X_train: Matrix
    y_train: Array
    X_test: Matrix
    y_test: Array

    @property
    def size(self) -> str:
        return "{:,} × {:,}".format(*self.X_train.shape)


@dataclass(frozen=True)
class Dense:
    """`SUBFOLDER/NAME.npz`, with the arrays X_train, y_train, X_test and y_test."""

    name: str
    scale: Literal["standard", "pm1", "unit"] | None = None
    rows: int | None = None
    standardise_target: bool = False
    subfolder: str = "bench"

    def load(self, folder: Path) -> Split:
        with np.load(folder / self.subfolder / f"{self.name}.npz") as file:
            X_train, y_train = file["X_train"][: self.rows], file["y_train"][: self.rows]
            X_test, y_test = file["X_test"][:TEST_ROWS], file["y_test"][:TEST_ROWS]
        X_train, X_test = (np.ascontiguousarray(X, dtype=np.float64) for X in (X_train, X_test))
        if self.scale:
            scaler = {"standard": StandardScaler(), "pm1": MinMaxScaler((-1, 1)), "unit": MinMaxScaler(clip=True)}[
                self.scale
            ]
            X_train, X_test = scaler.fit_transform(X_train), scaler.transform(X_test)
        if self.standardise_target:
            mean, deviation = y_train.mean(dtype=np.float64), y_train.std(dtype=np.float64)
            y_train, y_test = (y_train - mean) / deviation, (y_test - mean) / deviation
        return Split(X_train, y_train, X_test, y_test)


@dataclass(frozen=True)
class Sparse:
    """`sparse/NAME.trn.bz2` and `sparse/NAME.tst.bz2`, in LIBSVM's text format."""

    name: str

    def load(self, folder: Path) -> Split:
        files = [folder / "sparse" / f"{self.name}.{part}.bz2" for part in ("trn", "tst")]
        X_train, y_train, X_test, y_test = load_svmlight_files(files)
        for X in (X_train, X_test):  # LIBSVM refuses the reader's 64-bit indices.
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return Split(X_train, y_train, X_test[:TEST_ROWS], y_test[:TEST_ROWS])


@dataclass(frozen=True)
class Text:
    """TF-IDF of `text/FILE`, whose columns are a label and a text; a fifth of it is for testing."""

    file: str
    by_character: bool = False  # For a script without spaces.

    def load(self, folder: Path) -> Split:
        path = folder / "text" / self.file
        if self.file.endswith(".jsonl.gz"):
            table = pl.read_ndjson(gzip.decompress(path.read_bytes()))
        elif self.file.endswith(".csv"):
            table = pl.read_csv(path)
        else:
            table = pl.read_csv(path, separator="\t", has_header=False, quote_char=None)
        labels = np.unique(table[:, 0].to_numpy(), return_inverse=True)[1]
        train, test, y_train, y_test = train_test_split(table[:, 1].to_list(), labels, test_size=0.2, random_state=0)
        terms = TfidfVectorizer(analyzer="char", ngram_range=(1, 2)) if self.by_character else TfidfVectorizer()
        return Split(terms.fit_transform(train).sorted_indices(), y_train, terms.transform(test), y_test)


@dataclass(frozen=True)
class Generated:
    """Seeded, overlapping Gaussian clusters with standardised columns, and more rows to test on."""

    rows: int
    columns: int
    classes: int = 2

    def load(self, folder: Path) -> Split:
        X, y = make_classification(
            self.rows + min(self.rows, TEST_ROWS),
            self.columns,
            n_informative=min(self.columns // 2, 40),
            n_classes=self.classes,
            random_state=0,
        )
        X = np.ascontiguousarray(StandardScaler().fit_transform(X))
        train, test = slice(self.rows), slice(self.rows, None)
        return Split(X[train], y[train], X[test], y[test])


Source = Dense | Sparse | Text | Generated


@lru_cache(maxsize=1)  # Neighbouring cases often share their rows.
def load(source: Source, folder: Path) -> Split:
    return source.load(folder)


def as_csv(X: Array, y: Array) -> bytes:
    """Columns x0, x1, … and `label`."""
    names = [f"x{column}" for column in range(X.shape[1])]
    return pl.DataFrame(X, schema=names, orient="row").with_columns(label=y).write_csv().encode()
