"""The rows of each case: public sets read from the user's data folder, and generated ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_svmlight_files, make_classification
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


@dataclass(frozen=True)
class Dense:
    """`bench/NAME.npz`, with the arrays X_train, y_train, X_test and y_test."""

    name: str
    scale: Literal["standard", "pm1"] | None = None
    rows: int | None = None
    standardise_target: bool = False

    def load(self, folder: Path) -> Split:
        with np.load(folder / "bench" / f"{self.name}.npz") as file:
            X_train, y_train = file["X_train"][: self.rows], file["y_train"][: self.rows]
            X_test, y_test = file["X_test"][:TEST_ROWS], file["y_test"][:TEST_ROWS]
        X_train, X_test = (np.ascontiguousarray(X, dtype=np.float64) for X in (X_train, X_test))
        if self.scale:
            scaler = StandardScaler() if self.scale == "standard" else MinMaxScaler((-1, 1))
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
class Generated:
    """Seeded, overlapping Gaussian clusters with standardised columns; as many rows again to test on."""

    rows: int
    columns: int
    classes: int = 2

    def load(self, folder: Path) -> Split:
        X, y = make_classification(
            2 * self.rows,
            self.columns,
            n_informative=min(self.columns // 2, 40),
            n_classes=self.classes,
            random_state=0,
        )
        X = np.ascontiguousarray(StandardScaler().fit_transform(X))
        train, test = slice(self.rows), slice(self.rows, self.rows + TEST_ROWS)
        return Split(X[train], y[train], X[test], y[test])
