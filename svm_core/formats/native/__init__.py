"""Our model file: safetensors arrays and a JSON manifest, under a checksum. Loading runs no code."""

import hashlib
from typing import Any

import numpy as np
import orjson
import safetensors.numpy

from svm_core.errors import InvalidModelFile
from svm_core.formats.native import checks, parts, regions
from svm_core.formats.native.feature_checks import check_features
from svm_core.formats.native.summary_checks import check_summary
from svm_core.model.libsvm_rbf import LibsvmRbfModel
from svm_core.model.machines import Machines
from svm_core.model.summary import Summary, abridged
from svm_core.model.trained import SupportSet, TrainedModel

FORMAT_VERSION = 2
# The arrays that only some models have, and the field of `Machines` that each fills.
_OPTIONAL = {"sigmoids": "sigmoids", "ranks": "ranks", "class_weights": "class_weights", "w": "stored_w"}


def dumps(model: TrainedModel) -> bytes:
    machines, support = model.machines, model.support
    manifest: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "summary": model.summary.model_dump(by_alias=True),  # Its names are the API's too.
    }
    arrays = {
        "support.rows": support.rows,
        "support.targets": support.targets,
        "coefficients.starts": machines.coefficients.indptr,
        "coefficients.machines": machines.coefficients.indices,
        "coefficients.values": machines.coefficients.data,
        "coefficients.at_bound": support.at_bound,
        "b": machines.b,
        "centre": machines.centre,
        "sides": machines.sides,
        "trace": model.trace,
    }
    manifest["kernel"] = parts.store_kernel(machines.kernel, arrays)
    regions.store_regions(machines, arrays)
    manifest["features"] = parts.store_features(model.features, arrays)
    manifest["features"]["counts_surplus"] = isinstance(model, LibsvmRbfModel)
    manifest["support"] = parts.store_table(support.table, arrays)
    optional = {name: getattr(machines, field) for name, field in _OPTIONAL.items()}
    arrays |= {name: array for name, array in optional.items() if array is not None}
    arrays["manifest"] = _as_array(orjson.dumps(manifest, option=orjson.OPT_NON_STR_KEYS))
    # safetensors silently scrambles any other layout.
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(arrays | {"checksum": _as_array(_checksum(arrays))})


def loads(data: bytes) -> TrainedModel:
    try:
        arrays = safetensors.numpy.load(data)
        checksum = arrays.pop("checksum").tobytes()
    except (safetensors.SafetensorError, KeyError, ValueError):
        raise InvalidModelFile(
            "This is not an svm-service model file, or it is cut short or damaged. Copy it again from its source."
        ) from None
    if checksum != _checksum(arrays):
        raise InvalidModelFile("The model file is damaged: its checksum is wrong. Copy it again from its source.")
    try:
        manifest = orjson.loads(arrays["manifest"].tobytes())
        _check_version(manifest["format_version"])
        return _model(manifest, {name: np.require(array, requirements=["A", "W"]) for name, array in arrays.items()})
    except InvalidModelFile:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise checks.inconsistent("contents") from error


def _check_version(version: int) -> None:
    checks.require(type(version) is int and version > 0, "format version")
    if version > FORMAT_VERSION:
        raise InvalidModelFile(
            f"The model file has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade svm-service."
        )


def _model(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> TrainedModel:
    """Anyone can compute a checksum, so each part is checked before anything is computed from it."""
    summary = Summary.model_validate_json(orjson.dumps(abridged(manifest.pop("summary"))), strict=True)
    kernel, features = parts.load_kernel(manifest["kernel"], arrays), parts.load_features(manifest["features"], arrays)
    check_features(features)
    table = parts.load_table(manifest["support"], arrays)
    checks.check_vectors(table, features, arrays["centre"], summary.keeps_support)
    values, owners, starts = (arrays[f"coefficients.{part}"] for part in ("values", "machines", "starts"))
    machines = Machines(
        kernel,
        arrays["centre"],
        features.apply(table) if summary.keeps_support else np.empty((0, len(arrays["centre"]))),
        checks.checked_csr("coefficients", values, owners, starts, (table.n_rows, regions.count_local_svms(arrays))),
        arrays["b"],
        arrays["sides"],
        target_factor=summary.target_factor,
        **{field: arrays.get(name) for name, field in _OPTIONAL.items()},
    )
    support = SupportSet(arrays["support.rows"], table, arrays["support.targets"], arrays["coefficients.at_bound"])
    kind = LibsvmRbfModel if manifest["features"].get("counts_surplus") else TrainedModel
    checks.require(
        kind is TrainedModel
        or (kernel.name == "rbf" and not (features.encoders or kernel.embedding or "regions.b" in arrays)),
        "features",
    )
    model = kind(summary, features, regions.with_regions(machines, arrays), support, arrays["trace"])
    checks.check_model(model)
    check_summary(model)
    return model


def _checksum(arrays: dict[str, np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}\n".encode())
        digest.update(array.data)
    return digest.digest()


def _as_array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8)
