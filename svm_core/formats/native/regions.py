"""The parts that a model with regions adds to its file, and their checks."""

from dataclasses import fields

import numpy as np

from svm_core.formats.native.checks import are_numbers, require
from svm_core.formats.native.parts import Arrays, load_curves, store_curves
from svm_core.model.machines import Machines
from svm_core.model.partition import Partition
from svm_core.model.regions import RegionalMachines
from svm_core.model.trend import Trend
from svm_core.params import DISTANCE_KERNELS

_LARGEST = 1e150


def store_regions(machines: Machines, arrays: Arrays) -> None:
    if isinstance(machines, RegionalMachines):
        planes, children = machines.partition.planes, machines.partition.children
        arrays |= {"regions.planes": planes, "regions.children": children, "regions.b": machines.local_b}
        if trend := machines.trend:
            store_curves(trend.curves, "trend", arrays)
            arrays |= {"trend.w": trend.w, "trend.b": trend.b}


def count_local_svms(arrays: Arrays) -> int:
    """The columns of the coefficients."""
    return arrays.get("regions.b", arrays["b"]).size


def with_regions(machines: Machines, arrays: Arrays) -> Machines:
    if "regions.b" not in arrays:
        return machines
    kernel, width, local_b = machines.kernel, len(machines.centre), arrays["regions.b"]
    require(kernel.name in DISTANCE_KERNELS, "kernel")
    if embedding := kernel.embedding:
        require(len(embedding.shares) == 1 and not embedding.additive.shape[1], "kernel")
    partition = Partition(arrays["regions.planes"], arrays["regions.children"])
    _check_partition(partition, kernel.embedding.joint.shape[1] if kernel.embedding else width)
    require(are_numbers(local_b, (len(partition), len(machines.b))), "regions")
    trend = _load_trend(arrays, width, machines.sides) if "trend.w" in arrays else None
    shared = {field.name: getattr(machines, field.name) for field in fields(machines)}
    return RegionalMachines(**shared, partition=partition, local_b=local_b, trend=trend)


def _check_partition(partition: Partition, dimensions: int) -> None:
    """Each fork but the root, and each region, is the child of one earlier fork. So every descent ends."""
    children, n_forks = partition.children, len(partition.planes)
    require(are_numbers(partition.planes, (n_forks, dimensions + 1), _LARGEST), "regions")
    require(children.dtype == np.int64 and children.shape == (n_forks, 2), "regions")
    expected = np.setdiff1d(np.arange(-n_forks - 1, n_forks), 0)
    require(not n_forks or np.array_equal(np.sort(children, axis=None), expected), "regions")
    require(((children < 0) | (children > np.arange(n_forks)[:, None])).all(), "regions")


def _load_trend(arrays: Arrays, width: int, sides: np.ndarray) -> Trend:
    trend = Trend(load_curves("trend", arrays), arrays["trend.w"], arrays["trend.b"])
    n_outputs = 1 if len(sides) == 1 else int(sides[-1, 1]) + 1
    require(are_numbers(trend.w, (width + len(trend.curves.knots), n_outputs), _LARGEST), "regions")
    require(are_numbers(trend.b, (n_outputs,)), "regions")
    return trend
