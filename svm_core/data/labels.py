"""Labels as JSON or a file spells them, turned into classes."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from svm_core.data.columns.cells import BOOLEANS, Coded, cell_number, plainly_spaced
from svm_core.data.columns.marks import is_mark, is_spreadsheet_error
from svm_core.data.columns.spellings import commonest_spellings, joined_guesses, spelling_key
from svm_core.data.names import quoted_names
from svm_core.data.table import MISSING, Guess, Table, objects, spelled
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.params import Label, Params

_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "a string"}
_REGIONS, _COUNTRY = {"EU", "SA", "AF", "OC", "EMEA", "APAC", "LATAM"}, re.compile("[A-Z]{2}")
_MOST_MARKED = 0.2  # A mark that labels a larger share of the rows is a class.


def label_text(label: Label) -> str:
    return label if isinstance(label, str) else json.dumps(label)


def labels_of(column: np.ndarray, table: Table, classes: Sequence[Any] = (), *, verbatim: bool = False) -> list[Any]:
    """None where there is none. Whole numbers become integers, and a file's text is trimmed.

    `verbatim`, even "NA" is a label, as it is if it is among the known `classes`.
    """
    if column.dtype.kind == "f":
        values, codes = np.unique(column, return_inverse=True)
        meanings = [int(label) if label.is_integer() and abs(label) < 2**63 else label for label in values.tolist()]
        return list(objects([label if label == label else None for label in meanings])[codes].tolist())
    labels: list[Any] = column.tolist()
    if table.origin != "untyped" or not (written := _texts_among(labels)):
        return labels
    if not set(map(type, labels)) <= {str, type(None)}:  # A workbook keeps a number as a number, even among words.
        labels = [label_text(label) if type(label) in _KINDS else label for label in labels]
        written = _texts_among(labels)
    labels = _respelt(labels, {text: plainly_spaced(text) for text in written})
    written = set(map(plainly_spaced, written))
    missing = {""} if verbatim else _marks_among(written, labels, table) - set(classes)
    return _respelt(labels, dict.fromkeys(missing & written))


def _texts_among(labels: list[Any]) -> set[str]:
    try:
        return {label for label in set(labels) if isinstance(label, str)}
    except TypeError:  # A list or an object, which `classes_of` refuses by its row.
        return set()


def _respelt(labels: list[Any], spellings: Mapping[str, str | None]) -> list[Any]:
    changed = any(text != spelling for text, spelling in spellings.items())
    return list(map(spellings.get, labels, labels)) if changed else labels


def _marks_among(written: set[str], labels: list[Any], table: Table) -> set[str]:
    """`NA` is North America beside `EU`. `None` is a class beside `Low`, and so is `-` beside `+`."""
    marks = {text for text in written if text in MISSING or is_spreadsheet_error(text)}
    doubtful = {text for text in written if is_mark(text)} - marks
    if not marks and not doubtful:
        return marks
    others = written - marks - doubtful
    if others & _REGIONS or (len(others) > 1 and all(map(_COUNTRY.fullmatch, others - {"NO", "OK"} or {""}))):
        marks.discard("NA")
    are_numbers = all(cell_number(text, table.decimal) is not None for text in others)
    for text in doubtful if len(others) > 1 else ():
        is_dash = not any(map(str.isalnum, text)) and all(any(map(str.isalnum, other)) for other in others)
        if (are_numbers or is_dash) and labels.count(text) <= _MOST_MARKED * len(labels):
            marks.add(text)
    return marks


def with_spellings_joined(labels: list[Any], column: str | None) -> tuple[list[Any], list[Guess]]:
    """Each in its commonest spelling."""
    written = _texts_among(labels)
    if len(set(map(spelling_key, written))) == len(written):
        return labels, []
    counts = Counter(labels)
    usual = commonest_spellings({text: counts[text] for text in written}) or {}
    return _respelt(labels, usual), joined_guesses(usual, counts, column)


def as_numbers(labels: list[Any], decimal: str) -> list[Any]:
    """A file's labels are numbers if they all can be, and no two spellings would collide."""
    if _as_number(labels[0], decimal) is None or not set(map(type, labels)) <= {str, int, float}:
        return labels
    number_of = {label: _as_number(label, decimal) for label in set(labels)}
    if None in number_of.values() or len(set(number_of.values())) < len(number_of):
        return labels
    return list(map(number_of.__getitem__, labels))


def classes_of(labels: list[Any], table: Table) -> list[Any]:
    kinds = {_KINDS.get(kind) for kind in set(map(type, labels))}
    if len(kinds) == 1 and None not in kinds and not any(map(_fault, classes := set(labels))):
        return sorted(classes)
    for row, label in enumerate(labels):
        if fault := _fault(label):
            raise InvalidData(f"The label in {table.place(row)} is {spelled(label)}. {fault}")
        if _KINDS[type(label)] != _KINDS[type(labels[0])]:
            raise InvalidData(
                f"The labels mix types: {table.place(row)} is {_KINDS[type(label)]} ({spelled(label)}), "
                f"but {table.place(0)} is {_KINDS[type(labels[0])]} ({spelled(labels[0])}). Use one type for all."
            )
    raise AssertionError("refused labels have a bad one")


def are_measurements(classes: list[Any], n_rows: int) -> bool:
    if isinstance(classes[0], str | bool) or len(classes) <= 2:
        return False
    if any(label != int(label) for label in classes):
        return len(classes) > min(20, n_rows / 2)
    return len(classes) > max(20, n_rows / 4)


def positive_last(classes: list[Any], params: Params) -> list[Any]:
    if params.positive_class is None:
        return classes
    number = _named_class(classes, params.positive_class, "positive_class")
    return [*classes[:number], *classes[number + 1 :], classes[number]]


def class_weights(classes: list[Any], params: Params) -> str | dict[int, float] | None:
    if not isinstance(params.class_weight, dict):
        return params.class_weight
    return {_named_class(classes, key, "class_weight"): weight for key, weight in params.class_weight.items()}


def number_like(
    classes: Sequence[Any], labels: list[Any], table: Table, column: str | None
) -> tuple[np.ndarray, list[Guess]]:
    """Each label's number among a training set's `classes`. Other labels are numbered past those."""
    if any(_fault(label) for label in labels):
        classes_of(labels, table)
    coded = Coded.of(labels)
    numbers = _find(classes, coded.values, table.decimal, loosely=table.from_file)
    respelt = {
        label: classes[number]
        for label, number in zip(coded.values, numbers, strict=True)
        if number >= 0 and isinstance(label, str) and isinstance(classes[number], str) and label != classes[number]
    }
    loosely = {_loosely(label): label for label in classes}
    none_match = max(numbers) < 0
    for extra, code in enumerate([code for code, number in enumerate(numbers) if number < 0]):
        label = coded.values[code]
        if (alike := loosely.get(_loosely(label))) is not None or none_match:
            likeness = "" if alike is None else f" It looks like another spelling of {spelled(alike)}."
            raise InvalidData(
                f"The label {spelled(label)} in {table.place(coded.first_row(code))} is none of the training "
                f"set's classes: {_listed(classes)}.{likeness} Spell the labels as they were in training."
            )
        numbers[code] = len(classes) + extra
    return np.asarray(np.take(numbers, coded.codes)), joined_guesses(respelt, coded.counts(), column)


def _find(classes: Sequence[Any], labels: Sequence[Any], decimal: str = ".", *, loosely: bool = True) -> list[int]:
    """-1 for a label that is no class. Where the classes are numbers, 1, 1.0 and "+1" are the same.

    `loosely`, so are the spellings of a word, unless the classes tell them apart.
    """
    if isinstance(classes[0], str):
        by_text = {label: number for number, label in enumerate(classes)}
        by_key = {spelling_key(label): number for number, label in enumerate(classes) if loosely}
        by_key = by_key if len(by_key) == len(classes) else {}
        return [by_text.get(text, by_key.get(spelling_key(text), -1)) for text in map(label_text, labels)]
    by_value = {label: number for number, label in enumerate(classes)}
    return [by_value.get(BOOLEANS.get(label_text(label).lower(), _as_number(label, decimal)), -1) for label in labels]


def _named_class(classes: list[Any], name: Label, setting: str) -> int:
    (number,) = _find(classes, [name])
    if number < 0:
        raise InvalidSetting(
            f"{setting} names {spelled(name)}, which is no label. Use one of these: {_listed(classes)}."
        )
    return number


def _listed(classes: Sequence[Any]) -> str:
    return quoted_names(map(label_text, classes), 20)


def _loosely(label: Label) -> str | float:
    text = re.sub(r"[\s_]", "", label_text(label).casefold()).strip(",;:'\"").rstrip(".")
    number = _as_number(text, ".")
    return text if number is None else number


def _as_number(label: Label, decimal: str) -> float | None:
    if not isinstance(label, str):
        return int(label) if isinstance(label, float) and label.is_integer() else label
    number = cell_number(label, decimal)
    if number is None or label.lower() in BOOLEANS or not abs(number) < 2**63:
        return None
    return int(label) if re.fullmatch(r"[-+]?\d{1,30}", label) else _as_number(number, decimal)


def _fault(label: Any) -> str | None:
    if label is None or label == "" or label != label:
        return "A label is missing there. Fill it in, or remove the row."
    if type(label) not in _KINDS:
        return "Use a string, a number, or true or false."
    if not isinstance(label, str) and not -(2**63) < label < 2**64:
        return "A number that large cannot be returned exactly. Send the labels as strings."
    return None
