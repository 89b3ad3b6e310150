"""Joint trajectories, sampled as the trajectory controller does."""

import numpy as np
import pytest

from lookahead_planner.splines import Spline, Start

KNOTS = np.array([1.0, 1.3, 2.0])


def motion(degree, times):
    """(n, 3, 2): of two joints that follow polynomials."""
    curves = [np.polynomial.Polynomial(np.cos(np.arange(degree + 1) + k)) for k in (0, 1)]
    return np.array([[c.deriv(n)(times) for c in curves] for n in range(3)]).transpose(2, 0, 1)


@pytest.mark.parametrize(("fields", "degree"), [(1, 1), (2, 3), (3, 5)])
def test_the_filled_fields_set_the_degree(fields, degree):
    start = Start(0.5, motion(degree, np.array([0.5]))[0])
    spline = Spline(KNOTS, *motion(degree, KNOTS).transpose(1, 0, 2)[:fields], start=start)
    times = np.linspace(0.5, 1.99, 50)
    np.testing.assert_allclose(spline.at(times), motion(degree, times), atol=1e-9)
    np.testing.assert_allclose(spline.at(0.5), start.motion, atol=1e-9)


def test_the_last_point_is_held():
    spline = Spline(KNOTS, np.array([[0.0], [1], [3]]), np.zeros((3, 0)))
    assert spline.at(np.array([2.0, 1e9])).tolist() == [[[3], [0], [0]]] * 2


def test_a_trajectory_that_began_in_the_past_is_joined_where_it_is_now():
    spline = Spline(KNOTS, np.array([[0.0], [0.3], [1]]), start=Start(1.1, np.full((3, 1), 9.0)))
    assert spline.at(1.1)[:, 0] == pytest.approx([0.1, 1, 0])


def test_one_point_is_reached_from_the_start():
    spline = Spline(np.array([2.0]), np.ones((1, 1)), start=Start(0, np.zeros((3, 1))))
    assert spline.at(0.5)[:, 0] == pytest.approx([0.25, 0.5, 0])
