"""LIBSVM's model format, both ways, against svm-train, svm-scale and svm-predict."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.errors import CannotExport, InvalidData, InvalidModelFile, InvalidSetting
from svm_core.formats import files
from svm_core.formats.libsvm import exporting as libsvm_export
from svm_core.params import Params
from svm_core.selection import train
from tests.libsvm_tools import Tools, as_text
from tests.svm_core.helpers import FORMULATIONS, KERNELS, blobs, cases, decide, fit, predict, probabilities, problem

THEIR_KERNELS = {name: KERNELS[name] for name in ("linear", "poly", "rbf", "sigmoid")}
THEIR_FORMULATIONS = {name: settings for name, settings in FORMULATIONS.items() if name != "one-vs-rest"}
KERNEL_FLAGS = {"linear": "-t 0", "poly": "-t 1 -d 2 -r 1", "rbf": "-t 2", "sigmoid": "-t 3 -g 0.05 -r -0.2"}
# LIBSVM couples more than two classes by an iteration that stops early.
COUPLING = 0.005


@pytest.fixture
def tools(tmp_path):
    return Tools(tmp_path)


def exported(model, **options):
    ranges = files.dumps(model, "libsvm-range") if libsvm_export.needs_ranges(model) else None
    return files.dumps(model, "libsvm", **options), ranges


def text_table(rows, first_index=1):
    return Table(sparse.csr_array(rows), lines=np.arange(len(rows)) + 1, origin="untyped", first_index=first_index)


def assert_agrees(model, rows, theirs, distance):
    """Except on tied votes, and within `distance` of a boundary."""
    ours, values = np.array(predict(model, rows)), model.machines.values(model.features.apply(Table(rows)))
    if model.task.continuous:
        return np.testing.assert_allclose(theirs, ours, rtol=0, atol=distance * max(np.ptp(ours), 1))
    clear = np.abs(values - (model.summary.params["threshold"] or 0)).min(axis=1) > distance
    if model.machines.pairwise and model.machines.ranks is None:
        votes = np.sort(np.round(decide(model, rows)))
        clear &= votes[:, -1] > votes[:, -2]
    assert clear.mean() > 0.7
    return np.testing.assert_array_equal(theirs[clear], ours[clear])


@pytest.mark.parametrize("scale", [pytest.param("none", marks=pytest.mark.slow), "standard"])
@pytest.mark.parametrize("kernel", cases(THEIR_KERNELS))
@pytest.mark.parametrize("formulation", cases(THEIR_FORMULATIONS))
def test_svm_predict_agrees_with_an_export(tools, formulation, kernel, scale):
    settings = formulation | kernel
    if settings.get("task") == "novelty" and scale == "standard" and kernel["kernel"] != "rbf":
        scale = "maxabs"  # Around the origin, no plane cuts off a few rows.
    model, rows = fit(*problem(settings), scale=scale, **settings), problem(settings, 200, seed=1)[0]
    file, ranges = exported(model)
    assert (ranges is None) == (scale == "none")
    assert_agrees(model, rows, tools.predict(file, as_text(rows), ranges), 1e-9 if ranges is None else 1e-4)
    np.testing.assert_allclose(
        files.loads(file, ranges).machines.values(model.features.apply(Table(rows))),
        model.machines.values(model.features.apply(Table(rows))),
        atol=1e-9,
    )


def test_an_export_is_the_model_that_svm_train_finds(tools):
    rows, labels = blobs(60, 3, 4)
    labels = 3 - labels  # svm-train then meets the classes in the order in which we write them.
    theirs = tools.train(as_text(rows, labels), "-c 2 -g 0.3 -e 1e-8")[0].decode().splitlines()
    ours = exported(fit(rows, labels, C=2, gamma=0.3, tol=1e-8))[0].decode().splitlines()
    assert len(ours) == len(theirs)
    for our_line, their_line in zip(ours, theirs, strict=True):
        for our, their in zip(*(line.replace(":", " ").split() for line in (our_line, their_line)), strict=True):
            assert our == their or float(our) == pytest.approx(float(their), abs=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_exported_probabilities(tools, n_classes):
    rows, labels = blobs(120, 4, n_classes)
    model = fit(rows, 7 - 5 * labels, probability=True, **{"positive_class": 2} if n_classes == 2 else {})
    theirs, by_label = tools.predict(exported(model)[0], as_text(rows), probabilities=True)
    ours = probabilities(model, rows)
    np.testing.assert_allclose(
        np.transpose([by_label[c] for c in model.classes]), ours, atol=1e-6 if n_classes == 2 else COUPLING
    )
    clear = np.diff(np.sort(ours))[:, -1] > 2 * COUPLING
    np.testing.assert_array_equal(theirs[clear], np.array(predict(model, rows))[clear])


def test_a_threshold_moves_rho(tools):
    rows, labels = blobs(80)
    model = fit(rows, labels, threshold=0.7)
    assert predict(model, rows) != predict(fit(rows, labels), rows)
    assert_agrees(model, rows, tools.predict(exported(model)[0], as_text(rows)), 1e-9)


@pytest.mark.parametrize("names", [["b", "a", "猫"], [0.5, 1.5, 2], [0, 1, 2**40], [False, True]])
def test_other_labels_are_numbered_only_on_request(tools, names):
    rows, labels = blobs(60, 3, len(names), distance=6)
    model = fit(rows, [names[label] for label in labels])
    with pytest.raises(CannotExport, match="number_classes"):
        exported(model)
    numbers = tools.predict(exported(model, number_classes=True)[0], as_text(rows))
    assert [model.classes[int(number)] for number in numbers] == predict(model, rows)


def test_a_scaled_target_and_a_constant_model(tools):
    rows, _ = blobs(50)
    for settings in {}, {"epsilon": 1e9}:
        model = fit(rows * [1, 1e4], 1e6 + 3e4 * rows[:, 0], task="regression", scale="auto", **settings)
        file, ranges = exported(model)
        assert_agrees(model, rows * [1, 1e4], tools.predict(file, as_text(rows * [1, 1e4]), ranges), 1e-4)
        assert predict(files.loads(file, ranges), rows) == pytest.approx(predict(model, rows))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("scale", ["none", "standard", "maxabs"])
def test_columns_far_from_the_origin(tools, kernel, scale):
    rows, labels = blobs(80)
    rows += 1e7
    if scale == "maxabs":
        model = fit(rows, labels, kernel=kernel, scale=scale, **{"gamma": 1e14} if kernel == "rbf" else {"C": 1e14})
        with pytest.raises(CannotExport, match=r"six digits.*onnx"):
            files.dumps(model, "libsvm")
        return
    model = fit(rows, labels, kernel=kernel, scale=scale)
    file, ranges = exported(model)
    assert_agrees(model, rows, tools.predict(file, as_text(rows), ranges), 1e-4)
    if scale == "none":
        with pytest.raises(CannotExport, match=r"six digits.*needs none"):
            files.dumps(model, "libsvm-range")


@pytest.mark.parametrize("ignore", [(), ("x1",)])
@pytest.mark.parametrize("scale", ["none", "standard"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("first_index", [0, 1])
def test_a_model_of_libsvm_text_keeps_its_indices(tools, first_index, kernel, scale, ignore):
    (rows, labels), params = problem({}, 80), Params(kernel=kernel, scale=scale, ignore=ignore)
    model = train(make_dataset(text_table(rows, first_index), labels, None, params), params)
    file, ranges = exported(model)
    assert_agrees(model, rows, tools.predict(file, as_text(rows, None, first_index), ranges), 1e-4)


def test_svm_scale_cannot_shift_index_0():
    (rows, labels), params = problem({}), Params(kernel="poly", scale="standard")
    model = train(make_dataset(text_table(rows, 0), labels, None, params), params)
    with pytest.raises(CannotExport, match="index 0"):
        exported(model)


@pytest.mark.parametrize("scale", ["none", "maxabs"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_wide_sparse_models_stay_sparse(tools, kernel, scale):
    rows, labels = problem({}, 60, 3000, density=0.005)
    model = fit(sparse.csr_array(rows), labels, kernel=kernel, scale=scale)
    file, ranges = exported(model)[0], files.dumps(model, "libsvm-range")
    assert file.count(b":") <= np.count_nonzero(rows)
    assert_agrees(model, rows, tools.predict(file, as_text(rows), ranges), 1e-4)
    assert sparse.issparse(files.loads(file, ranges).machines.vectors)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        *((KERNELS[name], f"no {name} kernel") for name in ("matern", "laplacian", "chi2", "intersection")),
        (KERNELS["spectrum"], "only numbers"),
        ({"multiclass": "ovr"}, "ovr"),
        ({"probability": True, "threshold": 0.3}, "threshold"),
    ],
)
def test_what_libsvm_cannot_express_is_refused(settings, reason):
    model = fit(*problem(settings), **settings)
    for format in "libsvm", "libsvm-range":
        with pytest.raises(CannotExport, match=reason):
            files.dumps(model, format)


@pytest.mark.parametrize("scaling", [None, pytest.param("-l -1", marks=pytest.mark.slow)])
@pytest.mark.parametrize("kernel", cases(KERNEL_FLAGS))
@pytest.mark.parametrize(("kind", "n_classes"), [(0, 2), (0, 4), (1, 3), (2, 1), (3, 2), (4, 2)])
def test_an_import_predicts_as_svm_predict(tools, kind, n_classes, kernel, scaling):
    (rows, labels), queries = blobs(80, 4, n_classes), blobs(300, 4, n_classes, seed=1)[0]
    rows[:, 2], rows[rows < -0.5] = 3, 0  # svm-scale drops a constant column.
    labels = np.array([5, -1, 9, 2])[labels]
    file, ranges = tools.train(as_text(rows, labels), f"-s {kind} -n 0.4 {kernel}", scaling)
    model = files.loads(file, ranges)
    theirs = tools.predict(file, as_text(queries), ranges)
    assert_agrees(model, queries, theirs, 1e-9 if ranges is None else 1e-4)
    again, ranges = exported(model)
    assert_agrees(model, queries, tools.predict(again, as_text(queries), ranges), 1e-4)


def test_an_import_breaks_tied_votes_as_svm_predict(tools):
    random = np.random.default_rng(0)
    rows, queries = random.normal(size=(100, 3)), random.normal(size=(500, 3))
    file, _ = tools.train(as_text(rows, random.integers(5, size=100)), "-c 10")
    model = files.loads(file)
    theirs = tools.predict(file, as_text(queries)).tolist()
    assert predict(model, queries) == theirs == tools.predict(exported(model)[0], as_text(queries)).tolist()
    assert predict(replace(model, machines=replace(model.machines, ranks=None)), queries) != theirs


@pytest.mark.parametrize("names", [[1, -1], [0, 1], [3, 8, 1, 5]])
def test_imported_probabilities(tools, names):
    rows, labels = blobs(120, 4, len(names))
    file, _ = tools.train(as_text(rows, np.array(names)[labels]), "-b 1")
    model, (_, by_label) = files.loads(file), tools.predict(file, as_text(rows), probabilities=True)
    assert model.classes == sorted(names)
    theirs = np.transpose([by_label[label] for label in model.classes])
    np.testing.assert_allclose(probabilities(model, rows), theirs, atol=1e-6 if len(names) == 2 else COUPLING)


@pytest.mark.parametrize("first_index", [0, 1])
@pytest.mark.parametrize("kernel", cases(KERNEL_FLAGS))
def test_indices_that_no_vector_has_count_as_in_svm_predict(tools, kernel, first_index):
    rows, labels = blobs(40, 6)
    file, _ = tools.train(as_text(rows[:, :3], labels, first_index), f"-s 3 {kernel}")
    answer = files.loads(file).predict(text_table(rows, 0), ["explanations"])
    np.testing.assert_allclose(answer["predictions"], tools.predict(file, as_text(rows, None, 0)), atol=1e-9)


def test_rows_wider_than_the_vectors_need_n_columns(tools):
    rows, labels = blobs(40, 4)
    file, _ = tools.train(as_text(rows[:, :3], labels), "")
    with pytest.raises(InvalidData, match="4 columns"):
        predict(files.loads(file), rows)
    with pytest.raises(InvalidSetting, match="uses 3"):
        files.loads(file, n_columns=2)
    assert predict(files.loads(file, n_columns=4), rows) == tools.predict(file, as_text(rows)).tolist()


def test_a_target_that_svm_scale_scaled_comes_back_in_its_units(tools):
    rows, _ = blobs(40)
    targets = 500 + 40 * rows[:, 0]
    file, ranges = tools.train(as_text(rows, targets), "-s 3", "-y 0 1")
    theirs = targets.min() + np.ptp(targets) * tools.predict(file, as_text(rows), ranges)
    np.testing.assert_allclose(predict(files.loads(file, ranges), rows), theirs, atol=1e-2)


SMALL = (
    b"svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 -1\nnr_sv 1 1\n"
    b"SV\n1 1:1\n-1 2:1\n"
)


@pytest.mark.parametrize("line_end", [b" \r\n", b"\r"])
def test_a_file_that_an_editor_saved_is_the_same_model(line_end):
    saved = b"\xef\xbb\xbf" + SMALL.replace(b"\n", line_end) + line_end
    assert files.loads(saved).summary == files.loads(SMALL).summary


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b"rbf", b"precomputed", "precomputed.*cannot be imported"),
        (b"gamma 0.5\n", b"", "no line 'gamma'"),
        (b"gamma 0.5", b"gamma -1", "Line 3.*above 0"),
        (b"rho 0", b"rho nan", "Line 6.*no number"),
        (b"rho 0", b"rho 0 1", "Line 6.*2 values"),
        (b"rho 0", b"bias 0", "Line 6.*unknown"),
        (b"nr_class 2", b"nr_class 1", "Line 4.*from 2"),
        (b"label 1 -1", b"label 1 1", "repeats a label"),
        (b"nr_sv 1 1", b"nr_sv 1 2", "add up"),
        (b"-1 2:1\n", b"", "followed by 1 vectors"),
        (b"-1 2:1\n", b"-1 2:1", "cut short"),
        (b"2:1", b"2:1 1:1", "Line 11.*ascend"),
        (b"2:1", b"2000000000:1", "Line 11.*5,000,000"),
        (b"2:1", b"2", "Line 11.*pairs"),
    ],
)
def test_a_broken_model_is_refused_by_its_line(old, new, reason):
    with pytest.raises(InvalidModelFile, match=reason):
        files.loads(SMALL.replace(old, new))


@pytest.mark.parametrize(
    ("ranges", "reason"),
    [
        (b"1 0 1\n", "line `x`"),
        (b"x\n0 1\n1 0 1\n", "index 2"),
        (b"x\n1 1\n1 0 1\n2 0 1\n", "Line 2"),
        (b"x\n0 1\n1 0 1\n1 0 1\n", "Line 4.*repeats"),
        (b"y\n0 1\n3 4\nx\n0 1\n1 0 1\n2 0 1\n", "no regression"),
    ],
)
def test_a_range_file_that_does_not_fit_is_refused(ranges, reason):
    with pytest.raises(InvalidModelFile, match=reason):
        files.loads(SMALL, ranges)
