"""A small SVM on points in the plane, as lines to draw: solved, or as it stood after a step of Platt's SMO."""

from dataclasses import replace
from functools import cache, lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy import sparse

from service.work.documents import read_settings
from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.errors import TimeLimitReached
from svm_core.model.machines import Machines
from svm_core.model.summary import TraceStep
from svm_core.model.trained import TrainedModel
from svm_core.params import Params, parse_settings
from svm_core.selection import train
from svm_core.solvers.textbook.steps import TRACED_WHOLE

REACH = 3.0  # The board spans ± this.
MOST_POINTS = 300
MOST_SECONDS = 2
GRID = np.linspace(-1.05 * REACH, 1.05 * REACH, 127)

Coordinate = Annotated[float, Field(ge=-REACH, le=REACH)]
Ring = list[tuple[float, float]]


class Scene(BaseModel):
    """Points of two classes, and how to separate them."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    features: tuple[tuple[Coordinate, Coordinate], ...] = Field(min_length=2, max_length=MOST_POINTS)
    labels: tuple[Literal["A", "B"], ...] = Field(max_length=MOST_POINTS)
    kernel: Literal["linear", "rbf", "matern", "poly", "sigmoid", "laplacian"] = "rbf"
    C: float = Field(1, ge=0.001, le=1000)
    gamma: float = Field(1, ge=0.001, le=100)
    degree: int = Field(3, ge=1, le=6)
    coef0: float = Field(0, ge=-10, le=10)
    step: int | None = Field(None, ge=1, description="Show Platt's SMO after this many steps, not the solution.")


class Drawing(BaseModel):
    contours: list[list[Ring]] = Field(description="For -1, 0 and 1: the rings around where f(x) is above it.")
    alphas: list[float] = Field(description="One for each point.")
    n_wrong: int = Field(description="Points on the wrong side of the boundary.")
    b: float
    objective: float
    n_steps: int = Field(description="That the solver took in all.")
    step: TraceStep | None = Field(description="The one shown. Past the first 500, it is the last.")
    objectives: list[float] = Field(description="With `step`: after each step that can be shown.")


def play(body: bytes) -> Drawing:
    return draw(read_settings(body, Scene))


def draw(scene: Scene) -> Drawing:
    model = _solve(scene.model_copy(update={"step": None}), "platt" if scene.step else "smo")
    points, signs = np.array(scene.features), np.where(np.array(scene.labels) == "B", 1.0, -1.0)
    alphas, b, objective = np.zeros(len(points)), model.summary.b[0], model.summary.fit.objective or 0.0
    # Later steps are recorded only in part, which is too little to replay them.
    steps = model.trace_steps(0, TRACED_WHOLE)
    steps += model.trace_steps(max(TRACED_WHOLE, len(model.trace) - 1), len(model.trace))
    shown = steps[: scene.step]
    if len(shown) < len(steps):
        for step in shown:
            alphas[list(step.pair)], b, objective = step.alphas, step.b, step.objective
    else:
        alphas[model.support.rows] = np.abs(model.machines.coefficients.toarray()[:, 0])
    coefficients = sparse.csr_array((alphas * signs)[:, None])
    machine = replace(model.machines, centre=np.zeros(2), vectors=points, coefficients=coefficients, b=np.array([b]))
    return Drawing(
        contours=_contours(machine),
        alphas=alphas.tolist(),
        n_wrong=int(((machine.values(points)[:, 0] > 0) != (signs > 0)).sum()),
        b=b,
        objective=objective,
        n_steps=model.summary.fit.iterations,
        step=shown[-1] if shown else None,
        objectives=[step.objective for step in steps],
    )


@lru_cache(maxsize=4)  # Each step of a run asks for the same solution.
def _solve(scene: Scene, solver: str) -> TrainedModel:
    _load_solver()
    settings = scene.model_dump(include=set(Params.model_fields))
    params = parse_settings(Params, settings | {"scale": "none", "solver": solver, "time_limit": MOST_SECONDS})
    try:
        dataset = make_dataset(Table(np.array(scene.features)), list(scene.labels), None, params)
        return train(dataset, params, n_threads=1)
    except TimeLimitReached:
        raise TimeLimitReached(
            f"The solver needs more than the playground's {MOST_SECONDS} seconds. Lower C or gamma."
        ) from None


@cache
def _load_solver() -> None:
    """A process's first fit loads compiled code, which should not count against a scene's seconds."""
    params = parse_settings(Params, {})
    train(make_dataset(Table(np.eye(2)), ["A", "B"], None, params), params, n_threads=1)


def _contours(machine: Machines) -> list[list[Ring]]:
    from contourpy import contour_generator

    values = machine.values(np.stack(np.meshgrid(GRID, GRID), axis=-1).reshape(-1, 2)).reshape(len(GRID), -1)
    values = values.round(9)  # Where f(x) is flat at a level, rounding errors would draw a maze.
    values[[0, -1]] = values[:, [0, -1]] = -2  # A low rim, off the board, closes every line into a ring.
    contours = contour_generator(GRID, GRID, values)
    return [[np.round(np.asarray(ring), 3).tolist() for ring in contours.lines(level)] for level in (-1, 0, 1)]
