"""Novelty: one machine encloses the normal rows, and predicts 1 for normal and -1 for novel."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svm_core.data.columns.schema import Schema
from svm_core.data.labelled import LabelledRows
from svm_core.data.names import first_few
from svm_core.data.table import Guess, spelled
from svm_core.data.targets import Targets
from svm_core.errors import InvalidData
from svm_core.params import Params
from svm_core.solvers.certificate import Solution
from svm_core.solvers.dual import Dual, one_class
from svm_core.tasks.base import Radius, Task
from svm_core.tasks.metrics import class_report
from svm_core.tasks.outcome import Outcome
from svm_core.tasks.scores import Scores

_MOST_QUOTED = 10
_LEEWAY = 0.0005  # In units of tol: more than rounding moves a decision value.
_NORMAL, _NOVEL = 1, -1
_WORDS = dict.fromkeys(("normal", "inlier", "usual", "benign", "ok"), _NORMAL) | dict.fromkeys(
    ("novel", "novelty", "anomaly", "anomalous", "abnormal", "outlier", "unusual"), _NOVEL
)
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Novelty(Task):
    name = "novelty"
    supervised = False
    headline = "novel_share"
    plots = ("boundary",)
    roles = "on the boundary", "outside it (bound)"
    directions = "speaks for novel", "speaks for normal"

    def training_targets(self, rows: LabelledRows, params: Params) -> tuple[LabelledRows, Targets]:
        if rows.labels is not None or params.target is not None:
            raise InvalidData(
                "task 'novelty' learns from normal rows alone. Send only those, and remove labels "
                "(or list their column in ignore, not as the target)."
            )
        return rows, Targets(_unlabelled(rows), rows.weights())

    def scoring_targets(
        self, rows: LabelledRows, schema: Schema, classes: Sequence[Any]
    ) -> tuple[LabelledRows, np.ndarray]:
        if rows.labels is None and rows.target is None:
            return rows, _unlabelled(rows)
        rows = rows.with_names()
        values = _read_labels(rows)
        return replace(rows, guesses=_kinds_of_novel(rows, values)), values

    def dual(self, rows: np.ndarray, values: np.ndarray, bounds: np.ndarray, params: Params, radius: Radius) -> Dual:
        return one_class(rows, bounds, params.effective_nu or 0)

    def read_off(self, dual: Dual, solution: Solution, params: Params) -> tuple[np.ndarray, float, float]:
        if not math.isfinite(solution.high):
            return super().read_off(dual, solution, params)
        # Of the values of b that tol allows, take one that leaves every row on the margin normal.
        return solution.beta, solution.high + _LEEWAY * params.tol * dual.unit, 0.0

    def decide(self, decision_values: np.ndarray, chances: np.ndarray | None) -> np.ndarray:
        return np.where(decision_values >= 0, 1, -1)

    def shortfalls(self, values: np.ndarray, signs: np.ndarray, targets: np.ndarray, epsilon: float) -> np.ndarray:
        return np.asarray(-signs * values)

    def metrics(self, truth: Targets, predicted: np.ndarray) -> Scores:
        return Scores(novel_share=float(np.average(predicted < 0, weights=truth.weights)))

    def measure(self, truth: Targets, outcome: Outcome) -> Scores:
        """The task is to find the novel rows, so they are the positive ones."""
        scores = self.metrics(truth, outcome.predictions)
        if truth.values.any():
            novel, flagged = ((values < 0).astype(np.intp) for values in (truth.values, outcome.predictions))
            scores |= class_report(novel, flagged, -outcome.scores, truth.weights, ["1", "-1"])
            del scores["confusion_matrix"], scores["baseline"]  # Both are in terms of classes, and there are none.
        return scores


def _unlabelled(rows: LabelledRows) -> np.ndarray:
    return np.zeros(rows.table.n_rows, np.uint16)


def _read_labels(rows: LabelledRows) -> np.ndarray:
    """A 1 or a `true` means normal to some and novel to others, so it counts only if its column's name says which."""
    table, labels, texts = rows.table, rows.labels, list(map(_plain, rows.labels))
    if "" in texts:
        raise InvalidData(f"The label in {table.place(texts.index(''))} is missing. Fill it in, or remove the row.")
    if (meanings := _meanings(set(texts), rows.column or "")) is None:
        row = next((row for row, text in enumerate(texts) if text not in ("1", "-1")), 0)
        raise InvalidData(
            f"The label {spelled(labels[row])} in {table.place(row)} does not say whether its row is normal or novel. "
            "Label the rows 1 (normal) and -1 (novel), or 'normal' and 'novel'; or name a column of true and false "
            "'is_novel' or 'is_normal'."
        )
    return np.array([meanings[text] for text in texts], np.float64)


def _plain(label: Any) -> str:
    if label is None or label != label:
        return ""
    return re.sub(r"^\+(?=1)|[.,]0*$", "", str(label).strip().casefold())


def _meanings(texts: set[str], name: str) -> dict[str, int] | None:
    """None unless there is just one way to read them."""
    named = _WORDS.get(re.sub(r"^is|flag$|label$", "", re.sub(r"[\W_]", "", name.casefold())))
    if texts <= {"1", "-1"}:
        # Under `anomaly`, a column of ones may be our normal rows, or its own novel ones.
        return None if named == _NOVEL and "-1" not in texts else {"1": _NORMAL, "-1": _NOVEL}
    if texts <= _TRUTHS.keys():
        return None if named is None else {text: named if _TRUTHS[text] else -named for text in texts}
    known = {text: _WORDS[text] for text in texts if text in _WORDS}
    if len(known) == len(texts):
        return known
    # Beside the word for a normal row, the others name kinds of novel one.
    return dict.fromkeys(texts, _NOVEL) | known if _NORMAL in known.values() else None


def _kinds_of_novel(rows: LabelledRows, values: np.ndarray) -> list[Guess]:
    """Any word beside the one for a normal row counts as novel, and so would a slip of the pen."""
    novel = np.flatnonzero(values < 0).tolist()
    if len(kinds := list(dict.fromkeys(str(rows.labels[row]) for row in novel))) < 2:
        return []
    listed = first_few(map(spelled, kinds), _MOST_QUOTED)
    detail = f"The labels {listed} all count as novel. If one means normal, label the rows 1 (normal) and -1 (novel)."
    return [Guess("novel_labels", detail, rows.column, len(novel))]
