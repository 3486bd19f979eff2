"""LIBSVM's own programs, as an oracle. Debian has them in libsvm-tools."""

import os
import shutil
import subprocess

import numpy as np
import pytest


class Tools:
    """Each works on files in one folder."""

    def __init__(self, folder):
        if not shutil.which("svm-train"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("LIBSVM's programs are not installed")
        self.folder = folder

    def run(self, *command):
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=True, timeout=60).stdout

    def put(self, **files):
        for name, content in files.items():
            (self.folder / name).write_bytes(content)

    def train(self, data, options, scaling=None):
        """The model's file, and the range file."""
        self.put(data=data)
        if scaling is not None:
            self.put(data=self.run("svm-scale", *scaling.split(), "-s", "range", "data"))
        self.run("svm-train", "-q", *options.split(), "data", "model")
        return (self.folder / "model").read_bytes(), None if scaling is None else (self.folder / "range").read_bytes()

    def predict(self, model, data, ranges=None, probabilities=False):
        """The predictions and, if asked for, a column of probabilities for each label."""
        self.put(model=model, data=data)
        if ranges is not None:
            self.put(range=ranges)
            self.put(data=self.run("svm-scale", "-r", "range", "data"))
        self.run("svm-predict", "-b", str(int(probabilities)), "data", "model", "out")
        lines = [line.split() for line in (self.folder / "out").read_text().splitlines()]
        if not probabilities:
            return np.array(lines, float)[:, 0]
        cells = np.array(lines[1:], float)
        return cells[:, 0], dict(zip(map(int, lines[0][1:]), cells[:, 1:].T, strict=True))


def as_text(rows, labels=None, first_index=1):
    labels = [0] * len(rows) if labels is None else np.asarray(labels).tolist()
    pairs = (" ".join(f"{at}:{cell}" for at, cell in enumerate(row, first_index) if cell) for row in rows.tolist())
    return "".join(f"{label} {line}\n" for label, line in zip(labels, pairs, strict=True)).encode()
