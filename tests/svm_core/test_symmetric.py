"""The small symmetric matrices of learning, against NumPy in float64."""

import numpy as np
import pytest

from svm_core.fitting.learning import criterion
from svm_core.fitting.learning.symmetric import add_products, invert
from tests.svm_core import oracles


@pytest.mark.parametrize("count", [1, 2, 31, 32, 77, 256])
def test_a_matern_matrix_plus_products_is_inverted(count):
    points = np.random.default_rng(0).normal(size=(count, 5)).astype(np.float32) / 2
    expected, (matrix, _) = oracles.kernel_matrix(points, points, "matern", 1.0), criterion.matern(points)
    np.testing.assert_allclose(matrix, expected, atol=1e-5)
    matrix += np.eye(count)
    add_products(points, 0.5, matrix)
    assert invert(matrix)
    np.testing.assert_allclose(matrix, np.linalg.inv(expected + np.eye(count) + points @ points.T / 2), atol=1e-4)


def test_an_indefinite_matrix_is_not_inverted():
    assert not invert(np.array([[1, 2], [2, 1]], np.float32))
