"""The text of LIBSVM's model file and of svm-scale's range file, read and written in their own terms."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix
from svm_core.data.table import LARGEST_VALUE
from svm_core.data.targets import MOST_CLASSES
from svm_core.errors import InvalidModelFile
from svm_core.kernels.formulas import Kernel
from svm_core.tasks import TASKS

# A model takes memory for every index up to its highest, however short its file.
MOST_INDEX = 5_000_000
_SVM_TYPES = {"classification": ["c_svc", "nu_svc"], "novelty": ["one_class"], "regression": ["epsilon_svr", "nu_svr"]}
TASK_OF = {svm_type: task for name, task in TASKS.items() for svm_type in _SVM_TYPES.get(name, ())}
# Our name for each kernel: LIBSVM's name, and the kernel's settings.
KERNELS = {
    "linear": ("linear", ()),
    "poly": ("polynomial", ("degree", "gamma", "coef0")),
    "rbf": ("rbf", ("gamma",)),
    "sigmoid": ("sigmoid", ("gamma", "coef0")),
}

_KEYS = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB prob_density_marks nr_sv"
_PAIRS = re.compile(r"(?:[0-9]{1,10}+:[^\s:]++\s*+)*+")


@dataclass(frozen=True)
class ModelText:
    """Pairs run (0, 1), (0, 2), …, (1, 2), … in the order of `labels`. A value above 0 votes for the first."""

    svm_type: str
    kernel: Kernel
    rho: np.ndarray
    labels: list[int]
    counts: list[int]  # Of each label's vectors, which come in that order.
    probabilities: np.ndarray | None  # probA, then probB.
    coefficients: np.ndarray  # vectors × the other classes
    vectors: Matrix  # CSR, with a column for each index from 0.


@dataclass(frozen=True)
class Ranges:
    """svm-scale maps each index's two `ends` onto the two `limits`, and drops an index that has none."""

    limits: np.ndarray
    indices: np.ndarray
    ends: np.ndarray
    target: np.ndarray | None = None  # The labels' limits, then their ends.


def is_model(data: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*svm_type\s", data))


def write_model(text: ModelText) -> bytes:
    name, settings = KERNELS[text.kernel.name]
    prob_a, prob_b = ([], []) if text.probabilities is None else text.probabilities.tolist()
    header: list[Sequence[Any]] = [
        ("svm_type", text.svm_type),
        ("kernel_type", name),
        *((setting, getattr(text.kernel, setting)) for setting in settings),
        ("nr_class", len(text.labels) or 2),
        ("total_sv", len(text.coefficients)),
    ]
    lists = {"rho": text.rho.tolist(), "label": text.labels, "probA": prob_a, "probB": prob_b, "nr_sv": text.counts}
    header += [(key, *values) for key, values in lists.items() if values]
    return _written(chain(header, [["SV"]], _vector_lines(text)))


def _vector_lines(text: ModelText) -> Iterator[list[Any]]:
    vectors = text.vectors
    for coefficients, start, stop in zip(text.coefficients, vectors.indptr, vectors.indptr[1:], strict=False):
        pairs = zip(vectors.indices[start:stop].tolist(), vectors.data[start:stop].tolist(), strict=True)
        yield [*coefficients.tolist(), *(f"{index}:{value}" for index, value in pairs)]


def write_ranges(ranges: Ranges) -> bytes:
    listed = zip(ranges.indices.tolist(), *ranges.ends.T.tolist(), strict=True)
    return _written(chain([["x"], ranges.limits.tolist()], listed))


def _written(lines: Iterable[Sequence[Any]]) -> bytes:
    file = BytesIO()  # Holds the text once, where joining a list would hold it three times.
    file.writelines(f"{' '.join(map(str, words))}\n".encode() for words in lines)
    return file.getvalue()


class _Line(NamedTuple):
    file: str
    number: int
    text: str

    def fault(self, cause: str) -> InvalidModelFile:
        return InvalidModelFile(
            f"Line {self.number} of the {self.file} ({self.text!r:.60}) {cause}. Use the file as LIBSVM wrote it."
        )

    def numbers(self, words: list[str], count: int) -> np.ndarray:
        if len(words) != count:
            raise self.fault(f"has {len(words):,} values, where {count:,} are due")
        try:
            values = np.array(list(map(float, words)))
        except ValueError:
            values = np.array([np.nan])
        if not (np.abs(values) <= LARGEST_VALUE).all():
            raise self.fault(f"has a value that is no number within ±{LARGEST_VALUE:g}")
        return values

    def wholes(self, values: np.ndarray, least: int, most: int) -> np.ndarray:
        if ((values < least) | (values > most) | (values % 1 != 0)).any():
            raise self.fault(f"needs whole numbers from {least:,} to {most:,}")
        return values.astype(np.int64)


def _lines(file: str, data: bytes) -> Iterator[_Line]:
    *lines, rest = TextIOWrapper(BytesIO(data), "utf-8-sig", "replace").read().split("\n")  # Any line ends.
    if rest.strip():  # Half a number is a number too.
        raise InvalidModelFile(
            f"The {file} ends in the middle of line {len(lines) + 1}, so it may be cut short. "
            "Copy it again or, if it is whole, end it with a line break."
        )
    return (_Line(file, number, text) for number, line in enumerate(lines, 1) if (text := line.strip()))


class _Header(dict[str, _Line]):
    def __missing__(self, key: str) -> _Line:
        raise InvalidModelFile(f"The LIBSVM model has no line {key!r}. It may be cut short: copy it again.")

    def numbers(self, key: str, count: int = 1) -> np.ndarray:
        return self[key].numbers(self[key].text.split()[1:], count)

    def wholes(self, key: str, count: int = 1, least: int = 0, most: int = 2**31 - 1) -> list[int]:
        return list(self[key].wholes(self.numbers(key, count), least, most).tolist())

    def choice(self, key: str, known: Sequence[str]) -> str:
        if (word := " ".join(self[key].text.split()[1:])) not in known:
            raise InvalidModelFile(
                f"The LIBSVM model's {key} is {word!r:.60}, which cannot be imported. Train with {', '.join(known)}."
            )
        return word


def read_model(data: bytes) -> ModelText:
    lines, header = _lines("LIBSVM model", data), _Header()
    for line in lines:
        if (key := line.text.split(None, 1)[0]) in header or (key not in _KEYS.split() and line.text != "SV"):
            raise line.fault("has an unknown or repeated key")
        header[key] = line
        if key == "SV":
            break
    svm_type, kernel = header.choice("svm_type", list(TASK_OF)), _read_kernel(header)
    classifies = TASK_OF[svm_type].has_classes
    (n_classes,) = header.wholes("nr_class", least=2, most=2**31 - 1 if classifies else 2)
    if n_classes > MOST_CLASSES:
        raise InvalidModelFile(
            f"The LIBSVM model has {n_classes:,} classes, and the limit is {MOST_CLASSES:,}. Train it on fewer."
        )
    n_pairs, (total,) = n_classes * (n_classes - 1) // 2, header.wholes("total_sv")
    rho, labels, counts, probabilities = header.numbers("rho", n_pairs), [], [], None
    if classifies:
        labels, counts = header.wholes("label", n_classes, -(2**31)), header.wholes("nr_sv", n_classes)
        if len(set(labels)) < n_classes:
            raise header["label"].fault("repeats a label")
        if sum(counts) != total:
            raise header["nr_sv"].fault(f"does not add up to total_sv, {total:,}")
        if "probA" in header or "probB" in header:
            probabilities = np.array([header.numbers(key, n_pairs) for key in ("probA", "probB")])
    start, body = header["SV"], list(lines)
    if len(body) != total:
        raise start.fault(f"is followed by {len(body):,} vectors, but total_sv is {total:,}")
    return ModelText(svm_type, kernel, rho, labels, counts, probabilities, *_read_vectors(body, n_classes - 1))


def _read_kernel(header: _Header) -> Kernel:
    ours = {theirs: name for name, (theirs, _) in KERNELS.items()}
    name = ours[header.choice("kernel_type", list(ours))]
    settings: dict[str, Any] = {
        key: header.wholes(key, most=100)[0] if key == "degree" else header.numbers(key).item()
        for key in KERNELS[name][1]
    }
    if settings.get("gamma", 1) < 1 / LARGEST_VALUE:
        raise header["gamma"].fault("needs a number above 0")
    return Kernel(name, **settings)


def _read_vectors(lines: list[_Line], n_coefficients: int) -> tuple[np.ndarray, Matrix]:
    coefficients, indices, values = [], [np.empty(0, np.int64)], [np.empty(0)]
    for line in lines:
        words = line.text.split(None, n_coefficients)
        coefficients.append(line.numbers(words[:n_coefficients], n_coefficients))
        if not _PAIRS.fullmatch(pairs := "".join(words[n_coefficients:])):
            raise line.fault("needs pairs such as `3:0.5` after its coefficients")
        words = pairs.replace(":", " ").split()
        numbers = line.numbers(words, len(words))
        indices.append(line.wholes(numbers[::2], 0, MOST_INDEX))
        values.append(numbers[1::2])
        if (np.diff(indices[-1]) <= 0).any():
            raise line.fault("has indices that do not ascend")
    columns = np.concatenate(indices)
    layout = np.concatenate(values), columns, np.cumsum(list(map(len, indices)))
    vectors = sparse.csr_array(layout, shape=(len(lines), columns.max(initial=1) + 1))
    return np.array(coefficients).reshape(len(lines), n_coefficients), vectors


def read_ranges(data: bytes) -> Ranges:
    lines, target = list(_lines("range file", data)), None
    if len(lines) > 2 and lines[0].text == "y":
        target, lines = np.array([_rising_pair(line) for line in lines[1:3]]), lines[3:]
    if len(lines) < 2 or lines[0].text != "x":
        raise InvalidModelFile(
            "The range file needs a line `x`, and then the two limits. Use the file that `svm-scale -s` wrote."
        )
    ends: dict[int, np.ndarray] = {}
    for line in lines[2:]:
        numbers = line.numbers(line.text.split(), 3)
        if (index := line.wholes(numbers[:1], 0, MOST_INDEX).item()) in ends or numbers[1] > numbers[2]:
            raise line.fault("repeats an index, or has its maximum below its minimum")
        ends[index] = numbers[1:]
    indices, pairs = np.array(list(ends), np.int64), np.array(list(ends.values())).reshape(-1, 2)
    return Ranges(_rising_pair(lines[1]), indices, pairs, target)


def _rising_pair(line: _Line) -> np.ndarray:
    pair = line.numbers(line.text.split(), 2)
    if pair[1] - pair[0] < 1 / LARGEST_VALUE:
        raise line.fault("needs a lower number and then a higher one")
    return pair
