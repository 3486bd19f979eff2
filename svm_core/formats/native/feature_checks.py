"""A model file's columns, scaling and encoders must be ones that training could have fitted."""

import numpy as np

from svm_core.data.columns.schema import Schema
from svm_core.data.table import LARGEST_VALUE, MOST_COLUMNS
from svm_core.features import Features
from svm_core.features.categories import Categories
from svm_core.features.cycles import TERMS, Cycles
from svm_core.features.encoder import Encoder, NoTerms
from svm_core.features.robust import RobustScaling
from svm_core.features.scaling import Scaling
from svm_core.features.spectrum import Spectrum
from svm_core.features.text import Text
from svm_core.features.warp import N_KNOTS
from svm_core.formats.native.checks import LARGEST, are_indices, are_numbers, require
from svm_core.params import Params

_ENCODERS = {"category": Categories, "date": Cycles, "pair": NoTerms, "text": Text, "sequence": Spectrum}


def check_features(features: Features) -> None:
    schema, scaling = features.schema, features.scaling
    require(isinstance(schema, Schema) and isinstance(scaling, Scaling), "features")
    _check_schema(schema, most_used=scaling.offset.size + len(features.encoders))
    shape = (len(schema.numeric),)
    require(all(are_numbers(array, shape) for array in (scaling.offset, scaling.spread, scaling.mean)), "scaling")
    require(are_numbers(scaling.low, shape) and are_numbers(scaling.high, shape), "scaling")
    require((scaling.spread >= 1 / LARGEST).all(), "scaling")
    require(_has_curves(scaling) if isinstance(scaling, RobustScaling) else scaling.method != "robust", "scaling")
    Params.model_validate({"scale": scaling.method, "kernel": scaling.kernel})
    require(list(features.encoders) == list(schema.feature_types), "encoded columns")
    for feature, encoder in features.encoders.items():
        kind = "sequence" if scaling.kernel == "spectrum" else schema.feature_types[feature]
        require(type(encoder) is _ENCODERS[kind] and _is_sound(encoder), "encoded columns")


def _has_curves(scaling: RobustScaling) -> bool:
    shape, gappy = scaling.mean.shape, scaling.gappy
    return bool(
        scaling.method == "robust"
        and are_numbers(scaling.knots, (*shape, N_KNOTS), 2 * LARGEST_VALUE)
        and all(are_numbers(part, shape, 4 * LARGEST_VALUE) for part in (scaling.rises, scaling.widths, scaling.mean))
        and (np.diff(scaling.knots) >= 0).all()
        and (scaling.rises >= 0).all()
        and (scaling.widths >= LARGEST_VALUE**-2).all()
        and gappy.dtype == np.int64
        and are_indices(gappy, (gappy.size,), shape[0])
        and (np.diff(gappy) > 0).all()
    )


def _check_schema(schema: Schema, most_used: int) -> None:
    require(schema.n_features > 0 and schema.width <= MOST_COLUMNS, "columns")
    if (occurring := schema.occurring) is None:
        require(schema.n_features <= most_used and schema.spare is None, "columns")
    else:
        require(occurring.dtype == np.int64 and are_indices(occurring, (most_used,), schema.width), "columns")
        require((np.diff(occurring) > 0).all() and not np.isin(list(schema.unused), occurring).any(), "columns")
        require(schema.spare in occurring and not (schema.types or schema.stand_ins or schema.names), "columns")
    list(map(float, schema.marks.get(-1 if schema.target is None else schema.target, ())))  # Raises unless numbers.
    for position, pairs in schema.stand_ins.items():
        require(position not in schema.unused and schema.types.get(position, "date") == "date", "columns")
        require(all(len(pair) == 2 and abs(pair[1] or 0) <= LARGEST_VALUE for pair in pairs), "columns")
    require(schema.names is None or (type(schema.names) is list and len(schema.names) == schema.width), "columns")
    positions = [*schema.types, *schema.unused, *schema.date_formats, *schema.units, *schema.marks, *schema.stand_ins]
    require(all(0 <= position < schema.width for position in positions), "columns")
    require((schema.target is None or schema.target in schema.unused) and schema.first_index in (None, 0, 1), "columns")
    dates = {position for position, kind in schema.types.items() if kind == "date"}
    require(dates - schema.unused.keys() <= schema.date_formats.keys(), "columns")


def _is_sound(encoder: Encoder) -> bool:
    terms = encoder.terms
    if len(set(terms)) < len(terms):
        return False
    if isinstance(encoder, Text):
        return all(terms) and are_numbers(encoder.idf, (len(terms) + 1,), 1e3) and bool((encoder.idf >= 0.1).all())
    if isinstance(encoder, Spectrum):
        return 1 <= encoder.length <= 100
    return set(terms) <= TERMS if isinstance(encoder, Cycles) else isinstance(encoder, Categories) or not terms
