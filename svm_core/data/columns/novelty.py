"""Labels that say which rows are novel, as a novelty model predicts them: 1 for normal and -1 for novel.

A 1 or a `true` means normal to some and novel to others, so it counts only where its column's name says which.
"""

import re
from typing import Any

import numpy as np

from svm_core.data.table import Table, spelled
from svm_core.errors import InvalidData

_NORMAL, _NOVEL = 1, -1
_WORDS = dict.fromkeys(("normal", "inlier", "usual", "benign", "ok"), _NORMAL) | dict.fromkeys(
    ("novel", "novelty", "anomaly", "anomalous", "abnormal", "outlier", "unusual"), _NOVEL
)
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def novelty_labels(labels: list[Any], table: Table, position: int | None) -> np.ndarray:
    """`position` is that of their column, if they came from one."""
    texts = list(map(_plain, labels))
    if "" in texts:
        raise InvalidData(f"The label in {table.place(texts.index(''))} is missing. Fill it in, or remove the row.")
    name = "" if position is None or table.names is None else table.name(position)
    if (meanings := _meanings(set(texts), name)) is None:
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
