"""The names in a model file are the format's own. If a rename in Python fails this, keep the old name in the file.

`formats/native/parts.py` takes renamed attributes, and the summary takes aliases. A new name needs its line here.
"""

import orjson
import pytest
import safetensors.numpy

from svm_core.formats import native
from tests.svm_core.write_model_files import current_models

# By the way to a map, with each number as #, and each part of the features by its kind: the names in it.
NAMES = {
    "Categories": "matching other_spellings terms",
    "Cycles": "terms",
    "Pair": "terms",
    "RobustScaling": "gappy high kernel knots low mean method offset rises spread widths",
    "Scaling": "high kernel low mean method offset spread",
    "Schema": """
        date_formats decimal finds_sentinels first_index marks missing names occurring spare stand_ins target types
        units unused verbatim width
    """,
    "Spectrum": "aligned length terms",
    "Text": "idf terms",
    "arrays": """
        b centre checksum class_weights coefficients.at_bound coefficients.machines coefficients.starts
        coefficients.values encoder.#.idf manifest ranks scaling.high scaling.low scaling.mean scaling.offset
        scaling.gappy scaling.knots scaling.rises scaling.widths
        scaling.spread schema.occurring sides sigmoids support.# support.data support.indices support.indptr
        support.rows support.targets support.vectors trace w
        additive.data additive.indices additive.indptr curves.columns curves.knots curves.starts joint.data
        joint.indices joint.indptr joint.parts joint.shares
        regions.b regions.children regions.planes trend.b trend.columns trend.knots trend.starts trend.w
    """,
    "manifest": "features format_version kernel summary support",
    "manifest.features": "counts_surplus encoders scaling schema",
    "manifest.kernel": "coef0 degree dimensions function gamma name",
    "manifest.kernel.dimensions": "additive joint",
    "manifest.summary": """
        b classes columns epsilon feature_names fit importances machines margin_width metrics n_columns n_machines
        n_rows n_support params search support target_factor task top_features w warnings
    """,
    "manifest.summary.columns": "missing name type unit used",
    "manifest.summary.fit": "converged iterations kkt_gap objective seconds solver",
    "manifest.summary.importances": "column importance",
    "manifest.summary.machines": "negative positive",
    "manifest.summary.metrics": "train validation",
    "manifest.summary.metrics.train": "accuracy balanced_accuracy mae novel_share r2 rmse",
    "manifest.summary.metrics.validation": """
        accuracy auc average_precision balanced_accuracy baseline confusion_matrix f1 n_rows per_class precision
        recall
    """,
    "manifest.summary.metrics.validation.per_class.#": "f1 precision recall support",
    "manifest.summary.params": """
        C all_rows class_weight coef0 cv date_format decimal degree delimiter encoding epsilon fill_merged gamma
        group_by header header_line ignore kernel loss max_iter metric missing multiclass nu order_by positive_class
        probability sample_weight scale scale_target seed sheet solver support_vectors target task threshold tol types
        validation verbatim additive column_weights kernel_parts regions target_scale
    """,
    "manifest.summary.search": "best metric results",
    "manifest.summary.search.best": "C",
    "manifest.summary.search.results": "error params score",
    "manifest.summary.search.results.params": "C",
    "manifest.summary.support": "alphas rows",
    "manifest.summary.top_features": "column feature weight",
    "manifest.summary.warnings": "code column count detail",
    "manifest.support": "columns shape",
}


def collect(value, way, found):
    if isinstance(value, list):
        for item in value:
            collect(item, way, found)
    elif isinstance(value, dict) and "kind" in value and "arrays" in value:
        collect(value["values"] | dict.fromkeys(value["arrays"]), value["kind"], found)
    elif isinstance(value, dict):
        for name, item in value.items():
            is_data = name.isdigit() or way.endswith(("per_class", "class_weight", "params.types"))
            if not is_data:
                found.setdefault(way, set()).add(name)
            collect(item, f"{way}.{'#' if is_data else name}", found)


@pytest.fixture(scope="module")
def written():
    found = {"arrays": set()}
    for _, model, _ in current_models():
        arrays = safetensors.numpy.load(native.dumps(model))
        found["arrays"] |= {".".join("#" if part.isdigit() else part for part in name.split(".")) for name in arrays}
        collect(orjson.loads(arrays["manifest"].tobytes()), "manifest", found)
    return found


def test_the_file_has_just_these_names(written):
    assert written == {way: set(names.split()) for way, names in NAMES.items()}
