"""A kernel, fitted features and support vectors, as JSON for a model file's manifest and as arrays beside it."""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from svm_core.data.columns.cells import cell_text
from svm_core.data.columns.schema import Schema
from svm_core.data.matrix import Matrix, as_matrix
from svm_core.data.table import Table, objects
from svm_core.features import Features
from svm_core.features.categories import Categories
from svm_core.features.cycles import Cycles
from svm_core.features.encoder import NoTerms
from svm_core.features.robust import RobustScaling
from svm_core.features.scaling import Scaling
from svm_core.features.spectrum import Spectrum
from svm_core.features.text import Text
from svm_core.formats.native import checks
from svm_core.kernels.curves import Curves
from svm_core.kernels.embedding import Embedding
from svm_core.kernels.formulas import Kernel

Arrays = dict[str, np.ndarray]


class _Part(NamedTuple):
    """How the file holds one of our dataclasses. Its names are the format's, and no rename in Python changes them."""

    kind: str
    make: Any
    attributes: dict[str, str]  # By the name in the file. One that a file lacks has the rule of the earlier formats.


def _part(kind: str, make: Any, stored: str, **renamed: str) -> _Part:
    """`renamed` gives the attribute, wherever Python has another name for it."""
    return _Part(kind, make, {name: renamed.get(name, name) for name in stored.split()})


_PARTS = (
    _part(
        "Schema",
        Schema,
        "names width target types unused date_formats units first_index "
        "missing marks verbatim stand_ins finds_sentinels decimal occurring spare",
    ),
    _part("Scaling", Scaling, "kernel method offset spread mean low high"),
    _part("RobustScaling", RobustScaling, "kernel method offset spread mean low high knots rises widths gappy"),
    _part("Categories", Categories, "terms matching other_spellings"),
    _part("Cycles", Cycles, "terms"),
    _part("Pair", NoTerms, "terms"),
    _part("Spectrum", Spectrum, "terms length aligned"),
    _part("Text", Text, "terms idf"),
)
_BY_KIND, _BY_CLASS = {part.kind: part for part in _PARTS}, {part.make: part for part in _PARTS}
_KERNEL = _part("Kernel", Kernel, "name gamma degree coef0 function")
_CSR = "data", "indices", "indptr"
_CURVES = "columns", "starts", "knots"


def store_kernel(kernel: Kernel, arrays: Arrays) -> dict[str, Any]:
    stored = {name: getattr(kernel, attribute) for name, attribute in _KERNEL.attributes.items()}
    if embedding := kernel.embedding:
        store_curves(embedding.curves, "curves", arrays)
        maps = {"joint": as_matrix(embedding.joint), "additive": as_matrix(embedding.additive)}
        arrays |= {f"{part}.{name}": getattr(weights, name) for part, weights in maps.items() for name in _CSR}
        arrays |= {"joint.parts": embedding.bounds, "joint.shares": embedding.shares}
        stored["dimensions"] = {part: weights.shape[1] for part, weights in maps.items()}
    return stored


def load_kernel(stored: dict[str, Any], arrays: Arrays) -> Kernel:
    embedding = _load_embedding(stored.pop("dimensions"), arrays) if "dimensions" in stored else None
    return Kernel(**{_KERNEL.attributes[name]: value for name, value in stored.items()}, embedding=embedding)


def _load_embedding(dimensions: dict[str, int], arrays: Arrays) -> Embedding:
    curves, width = load_curves("curves", arrays), len(arrays["centre"])

    def weights(part: str) -> Matrix:
        data, indices, starts = (arrays[f"{part}.{name}"] for name in _CSR)
        return checks.checked_csr("kernel", data, indices, starts, (width + len(curves.knots), dimensions[part]))

    embedding = Embedding(curves, weights("joint"), weights("additive"), arrays["joint.parts"], arrays["joint.shares"])
    checks.check_embedding(embedding)
    return embedding


def store_curves(curves: Curves, prefix: str, arrays: Arrays) -> None:
    arrays |= {f"{prefix}.{name}": array for name, array in zip(_CURVES, curves.compiled, strict=True)}


def load_curves(prefix: str, arrays: Arrays) -> Curves:
    curves = Curves(*(arrays[f"{prefix}.{name}"] for name in _CURVES))
    checks.check_curves(curves, len(arrays["centre"]))
    return curves


def store_features(features: Features, arrays: Arrays) -> dict[str, Any]:
    return {
        "schema": _store(features.schema, "schema", arrays),
        "scaling": _store(features.scaling, "scaling", arrays),
        "encoders": {at: _store(part, f"encoder.{at}", arrays) for at, part in features.encoders.items()},
    }


def load_features(stored: dict[str, Any], arrays: Arrays) -> Features:
    encoders = {int(at): _load(part, arrays) for at, part in stored["encoders"].items()}
    schema, scaling = _load(stored["schema"], arrays), _load(stored["scaling"], arrays)
    return Features(schema, scaling, encoders)


def store_table(table: Table, arrays: Arrays) -> dict[str, Any]:
    if isinstance(table.cells, np.ndarray):
        arrays["support.vectors"] = table.cells
        return {}
    if not isinstance(table.cells, tuple):
        arrays |= {f"support.{name}": getattr(table.cells, name) for name in _CSR}
        return {"shape": table.cells.shape}
    arrays |= {f"support.{at}": column for at, column in enumerate(table.cells) if column.dtype != object}
    return {"columns": [list(map(_storable, cells)) if cells.dtype == object else None for cells in table.cells]}


def load_table(stored: dict[str, Any], arrays: Arrays) -> Table:
    if "columns" in stored:
        columns = enumerate(stored["columns"])
        return Table(tuple(arrays[f"support.{at}"] if cells is None else objects(cells) for at, cells in columns))
    if "shape" in stored:
        data, indices, starts = (arrays[f"support.{name}"] for name in _CSR)
        return Table(checks.checked_csr("support vectors", data, indices, starts, tuple(stored["shape"])))
    return Table(arrays["support.vectors"])


def _storable(cell: Any) -> Any:
    return cell_text(cell) if isinstance(cell, int) and abs(cell) >= 2**63 else cell


def _store(fitted: Any, prefix: str, arrays: Arrays) -> dict[str, Any]:
    part = _BY_CLASS[type(fitted)]
    assert len(part.attributes) == len(fields(fitted)), f"{part.kind} has a field that the format does not name"
    stored: dict[str, Any] = {"kind": part.kind, "values": {}, "arrays": {}}
    for name, attribute in part.attributes.items():
        if isinstance(value := getattr(fitted, attribute), np.ndarray):
            stored["arrays"][name] = f"{prefix}.{name}"
            arrays[f"{prefix}.{name}"] = value
        else:
            stored["values"][name] = value
    return stored


def _load(stored: dict[str, Any], arrays: Arrays) -> Any:
    # Every map is keyed by a column's position, which JSON turned into text.
    values = {
        name: {int(at): item for at, item in value.items()} if isinstance(value, dict) else value
        for name, value in stored["values"].items()
    }
    part, values = _BY_KIND[stored["kind"]], values | {name: arrays[key] for name, key in stored["arrays"].items()}
    fitted = part.make(**{part.attributes[name]: value for name, value in values.items()})
    checks.check_types(fitted)
    return fitted
