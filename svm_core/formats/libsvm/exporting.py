"""One of our models as the files that svm-scale and svm-predict read."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from svm_core.data.columns.cells import marked_numbers
from svm_core.data.columns.schema import Schema
from svm_core.data.labels import label_text
from svm_core.data.matrix import Matrix, as_dense, as_matrix, sample_of, shifted
from svm_core.errors import CannotExport
from svm_core.formats.libsvm.importing import DROPPED, their_pairs
from svm_core.formats.libsvm.text import KERNELS, MOST_INDEX, ModelText, Ranges, write_model, write_ranges
from svm_core.model.machines import Machines
from svm_core.model.regions import RegionalMachines
from svm_core.model.trained import TrainedModel

# How far svm-scale's six digits may move a decision value. The margin is 1.
MOST_DRIFT = 0.01
_PROBES, _MOST_PROBED = 200, 100_000  # Rows, and cells of made-up rows.
_MOST_COEFFICIENTS = 50_000_000
# A setting, its value that puts numbers through a curve, and one that does not.
_BENDS = ("scale", "robust", "standard"), ("target_scale", "log", "linear")


def dumps(model: TrainedModel, *, number_classes: bool = False) -> bytes:
    """With `number_classes`, each label is written as its position among the model's classes."""
    _check_expressible(model)
    if needs_ranges(model) and (fault := _range_fault(model)):
        raise CannotExport(f"LIBSVM would need svm-scale for this model, but {fault}. Export it as onnx.")
    machines, threshold, targets = _as_svm_predict_sees(model), model.summary.params["threshold"], model.support.targets
    if machines.stored_w is not None:  # Each machine's w is its one support vector, of its positive class.
        targets, each = machines.sides[:, 1], sparse.eye_array(len(machines.b), format="csr")
        machines = replace(machines, vectors=machines.stored_w, coefficients=each, stored_w=None)
    vectors, indices = as_matrix(sparse.csr_array(machines.vectors)), _indices(model.schema)
    vectors = sparse.csr_array(
        (vectors.data, indices[vectors.indices], vectors.indptr), (vectors.shape[0], indices[-1] + 1)
    )
    by_nu = model.summary.params.get("nu") is not None
    if not model.classes:
        svm_type = ("nu_svr" if by_nu else "epsilon_svr") if model.task.continuous else "one_class"
        coefficients = machines.coefficients.toarray()
        return write_model(ModelText(svm_type, machines.kernel, -machines.b, [], [], None, coefficients, vectors))
    labels, n_classes = _labels(model, number_classes), len(model.classes)
    # With the last class first, each machine keeps its sign.
    ranks = np.arange(n_classes)[::-1] if machines.ranks is None else machines.ranks
    pairs, signs = their_pairs(machines.sides, ranks)
    own, entries = ranks[targets], machines.coefficients.tocoo()
    others = ranks[machines.sides[entries.col]].sum(axis=1) - own[entries.row]
    coefficients = np.zeros((len(own), n_classes - 1))
    coefficients[entries.row, others - (others > own[entries.row])] = entries.data * signs[entries.col]
    by_pair, by_class, probabilities = np.argsort(pairs), np.argsort(own, kind="stable"), None
    if machines.sigmoids is not None:
        probabilities = -np.array([machines.sigmoids[:, 0], machines.sigmoids[:, 1] * signs])[:, by_pair]
    text = ModelText(
        svm_type="nu_svc" if by_nu else "c_svc",
        kernel=machines.kernel,
        rho=(((threshold or 0) if probabilities is None else 0) - machines.b)[by_pair] * signs[by_pair],
        labels=[labels[number] for number in np.argsort(ranks)],
        counts=np.bincount(own, minlength=n_classes).tolist(),
        probabilities=probabilities,
        coefficients=coefficients[by_class],
        vectors=vectors[by_class],
    )
    return write_model(text)


def dumps_ranges(model: TrainedModel) -> bytes:
    """Every model has one, so that a script need not ask, unless it would only do harm."""
    _check_expressible(model)
    if fault := _range_fault(model):
        remedy = "Export it as onnx" if needs_ranges(model) else "It needs none: give svm-predict the rows as they are"
        raise CannotExport(f"This model has no range file, as {fault}. {remedy}.")
    schema, scaling = model.schema, model.features.scaling
    offsets, spreads = _offsets(model), np.where(scaling.spread == DROPPED, 0, scaling.spread)
    # svm-scale drops an index whose ends are equal, as is right for a column that the model ignores.
    first = schema.first_index
    indices = np.arange(schema.n_features) + 1 if first is None else np.arange(schema.width) + first
    ends = np.zeros((len(indices), 2))
    ends[~np.isin(indices - (first or 0), list(schema.unused)) | (first is None), 1] = 1  # Of those that never occur.
    ends[np.searchsorted(indices, _indices(schema))] = np.column_stack([offsets, offsets + spreads])
    return write_ranges(Ranges(np.array([0, 1]), indices, ends))


def needs_ranges(model: TrainedModel) -> bool:
    """Whether rows must go through svm-scale first."""
    return model.features.scaling.method != "none" or bool(model.schema.first_index is not None and model.schema.unused)


def _check_expressible(model: TrainedModel) -> None:
    schema, machines, settings = model.schema, model.machines, model.summary.params
    if schema.feature_types:
        feature, kind = next(iter(schema.feature_types.items()))
        remedy = "Export it as onnx" if set(schema.feature_types.values()) == {"category"} else "Use the native format"
        name = schema.feature_name(feature)
        raise CannotExport(f"LIBSVM takes only numbers, and the column {name!r:.60} is of type {kind}. {remedy}.")
    _check_kernel_and_bends(model)
    if machines.class_weights is not None and settings["threshold"] is None:
        raise CannotExport(
            "LIBSVM always names the likeliest class, and this model names the class of the largest class weight × "
            "probability. Export it as onnx, or train it without probability."
        )
    if schema.stand_ins or marked_numbers(schema.missing):
        raise CannotExport(
            "LIBSVM reads every number as it is, and this model takes some for empty cells (see verbatim and missing). "
            "Export it as onnx."
        )
    if len(machines.b) > 1 and not machines.pairwise:
        raise CannotExport("LIBSVM votes one against one, and this model's multiclass is 'ovr'. Export it as onnx.")
    if machines.sigmoids is not None and settings["threshold"] not in (None, 0.5):
        raise CannotExport(
            "LIBSVM always names the likeliest class, and this model has a threshold on its probability. "
            "Export it as onnx."
        )
    n_vectors = machines.vectors.shape[0] if machines.stored_w is None else len(machines.b)
    if (count := n_vectors * len(model.classes)) > _MOST_COEFFICIENTS:
        raise CannotExport(
            f"LIBSVM's file would list {count:,} coefficients, and the limit is {_MOST_COEFFICIENTS:,}. "
            "Use the native format."
        )


def _check_kernel_and_bends(model: TrainedModel) -> None:
    """The remedy names every setting that has to change."""
    kernel, settings = model.machines.kernel, model.summary.params
    bent = {f"{name} {value!r}": f"{name} {plain!r}" for name, value, plain in _BENDS if settings.get(name) == value}
    has_regions = isinstance(model.machines, RegionalMachines)
    if kernel.name not in KERNELS or kernel.embedding or has_regions:
        lacks = f"{kernel.name} kernel" if kernel.name not in KERNELS else "column weights and no additive part"
        name = kernel.name if kernel.name in KERNELS else "rbf"
        is_learned = bool(kernel.embedding or settings.get("additive"))
        unset = ", leaving out column_weights, additive and kernel_parts" * is_learned
        remedy = " and ".join([f"kernel {name!r}", *["regions 1"] * has_regions, *bent.values()])
        raise CannotExport(
            f"LIBSVM has no {'regions' if has_regions else lacks}. Export it as onnx, or train it with {remedy}{unset}."
        )
    if bent:
        raise CannotExport(
            f"LIBSVM only shifts and stretches numbers, and this model has {' and '.join(bent)}. "
            f"Export it as onnx, or train it with {' and '.join(bent.values())}."
        )


def _labels(model: TrainedModel, number_classes: bool) -> list[int]:
    if number_classes:
        return list(range(len(model.classes)))
    for label in model.classes:
        if isinstance(label, str | bool) or label % 1 or not -(2**31) <= label < 2**31:
            raise CannotExport(
                f"LIBSVM's labels are 32-bit whole numbers, and this model has {label_text(label)!r:.60}. Set "
                "number_classes to write each as its position in the model's classes, from 0; or export it as onnx."
            )
    return list(map(int, model.classes))


def _indices(schema: Schema) -> np.ndarray:
    """LIBSVM's index for each feature."""
    return np.asarray(schema.places + 1 if schema.first_index is None else schema.used + schema.first_index)


def _unshiftable(model: TrainedModel) -> bool:
    """svm-scale takes an absent index for 0 and scales that, except for index 0, which it leaves absent."""
    return bool(_indices(model.schema)[0] == 0 and model.features.scaling.offset[0])


def _offsets(model: TrainedModel) -> np.ndarray:
    """What the range file subtracts."""
    offsets = model.features.scaling.offset.copy()
    offsets[0] *= not _unshiftable(model)
    return offsets


def _as_svm_predict_sees(model: TrainedModel) -> Machines:
    """Equal machines, for rows that went through the range file; they have no centre, unless it is of no effect."""
    machines, scaling = model.machines, model.features.scaling
    vectors, centre = machines.vectors, machines.centre
    if _unshiftable(model):
        unshifted = (scaling.offset - _offsets(model)) / scaling.spread
        vectors, centre = as_dense(vectors) + unshifted, centre + unshifted
    machines = replace(machines, vectors=vectors, centre=centre)
    if machines.kernel.name != "linear":
        return machines
    # Far from the origin, the products with whole vectors would cancel. Those with centred ones give the same w.
    residue = np.abs(machines.coefficients.sum(axis=0)) + 2**-52 * abs(machines.coefficients).sum(axis=0)
    if residue.max() * (centre @ centre) > 1e-9:
        vectors = shifted(vectors, centre)
    return replace(machines, vectors=vectors, b=machines.intercepts, centre=np.zeros(len(centre)))


def _range_fault(model: TrainedModel) -> str | None:
    """Why svm-scale cannot prepare this model's rows."""
    machines, scaling = model.machines, model.features.scaling
    if model.schema.width > MOST_INDEX:
        return f"it has over {MOST_INDEX:,} columns"
    if _unshiftable(model) and machines.kernel.name not in ("linear", "rbf"):
        return "svm-scale cannot shift index 0"
    if not (probes := _probes(model)).shape[0]:
        return None
    unshifted = (scaling.offset - _offsets(model)) / scaling.spread
    rounded = shifted(_to_six_digits(shifted(probes, -unshifted)), unshifted)
    values = machines.values(probes)
    unit = 1.0 if model.classes else np.ptp(values) if model.task.continuous else np.abs(machines.b).max()
    if np.abs(machines.values(rounded) - values).max() > MOST_DRIFT * unit:
        return "svm-scale prints six digits, which are too few for its columns"
    return None


def _probes(model: TrainedModel) -> Matrix:
    """Some support vectors or, if none are kept, points across the training range."""
    machines, scaling = model.machines, model.features.scaling
    if machines.stored_w is None:
        return machines.vectors[sample_of(np.arange(machines.vectors.shape[0]), _PROBES)]
    shares = np.random.default_rng(0).random((min(_PROBES, 2 + _MOST_PROBED // len(scaling.mean)), len(scaling.mean)))
    return scaling.apply(scaling.low + (1 + shares) / 3 * (scaling.high - scaling.low))


def _to_six_digits(matrix: Matrix) -> Matrix:
    rounded = sparse.csr_array(matrix, copy=True)
    rounded.data[:] = [float(f"{value:g}") for value in rounded.data.tolist()]
    return rounded
