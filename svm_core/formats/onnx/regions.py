"""A model with regions as ONNX operators. Each row meets only the vectors of its own region."""

import numpy as np
from scipy import sparse

from svm_core.formats.onnx.curves import mapped
from svm_core.formats.onnx.graph import Graph
from svm_core.formats.onnx.machines import machine_values
from svm_core.model.partition import Partition
from svm_core.model.regions import Region, RegionalMachines
from svm_core.model.trend import for_machines


def count_cells(machines: RegionalMachines) -> int:
    """The numbers that the graph stores for the regions."""
    regions = filter(None, map(machines.region, range(len(machines.partition))))
    local = sum(len(vectors) * (own.vectors.shape[1] + len(numbers)) for own, numbers, vectors in regions)
    trend = len(machines.trend.w) * len(machines.b) if machines.trend else 0
    return int(local + trend + machines.partition.planes.size + 2 * machines.local_b.size)


def regional_values(graph: Graph, machines: RegionalMachines, rows: str) -> str:
    """rows × machines."""
    embedding, count = machines.kernel.embedding, len(machines.b)
    points = mapped(graph, embedding.curves, embedding.joint, rows) if embedding else rows
    regions = _regions_of(graph, machines.partition, points)
    values = graph.Gather(machines.local_b + machines.b, regions)
    if trend := machines.trend:
        each = np.vstack([trend.w, trend.b])
        mixed = np.broadcast_to(for_machines(each, np.arange(len(each))[:, None], machines.sides), (len(each), count))
        values = graph.Add(
            values, graph.Add(mapped(graph, trend.curves, sparse.csr_array(mixed[:-1]), rows), mixed[-1])
        )
    places, sums = list[str](), list[str]()
    for number in range(len(machines.partition)):
        if region := machines.region(number):
            places.append(members := graph.Squeeze(graph.NonZero(graph.Equal(regions, number)), [0]))
            sums.append(_sums(graph, f"region{number}.", region, count, graph.Gather(points, members)))
    if not places:
        return values
    members = graph.Concat(*places, axis=0)
    totals = graph.Add(graph.Gather(values, members), graph.Concat(*sums, axis=0))
    return graph.ScatterND(values, graph.Unsqueeze(members, [1]), totals)


def _regions_of(graph: Graph, partition: Partition, points: str) -> str:
    """All rows descend together. A region is one more fork, which leads to itself."""
    n_forks, planes = len(partition.planes), np.pad(partition.planes, ((0, len(partition)), (0, 0)))
    children = np.where(partition.children < 0, n_forks + ~partition.children, partition.children)
    children = np.vstack([children, np.arange(n_forks, len(planes))[:, None].repeat(2, axis=1)])
    normals, borders, onward = map(graph.Identity, (planes[:, :-1], -planes[:, -1], children.ravel()))
    forks, reached = graph.Expand(0, graph.Shape(points, end=1)), np.zeros(1, np.intp)
    while len(reached := reached[reached < n_forks]):
        along = graph.ReduceSum(graph.Mul(points, graph.Gather(normals, forks)), [1], keepdims=0)
        side = graph.Where(graph.Greater(along, graph.Gather(borders, forks)), 1, 0)
        forks, reached = graph.Gather(onward, graph.Add(graph.Mul(forks, 2), side)), children[reached].ravel()
    return graph.Sub(forks, n_forks)


def _sums(graph: Graph, prefix: str, region: Region, count: int, points: str) -> str:
    """A region that gets no row does no work."""
    busy, idle, places = Graph(prefix), Graph(prefix + "idle."), np.full(count, len(region.numbers))
    places[region.numbers] = np.arange(len(region.numbers))  # The other machines get the padding.
    sums = busy.Gather(busy.Pad(machine_values(busy, region.machines, points), [0, 0, 0, 1]), places, axis=1)
    busy.output(prefix + "sums", sums, float, [prefix + "rows", count])
    idle.output(prefix + "none", idle.Identity(np.empty((0, count))), float, [prefix + "rows", count])
    has_rows = graph.Greater(graph.Size(points), 0)
    return graph.If(has_rows, then_branch=busy.finished("busy"), else_branch=idle.finished("idle"))
