import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from svmopt import InputError, losses


def test_hinge_bounds_the_zero_one_loss():
    margins = [-2, 0, 0.25, 1, 3]
    assert_array_equal(losses.hinge(margins), [3, 1, 0.75, 0, 0])
    assert_array_equal(losses.zero_one(margins), [1, 1, 0, 0, 0])
    assert losses.hinge(0.5) == 0.5


def test_multiclass_hinge_is_content_once_the_margin_is_met():
    assert_array_equal(losses.multiclass_hinge([[10, -2, 3], [1000, -2, 3], [1, 3, 0.5]], [0, 0, 0]), [0, 0, 3.5])
    assert losses.multiclass_hinge([13, -7, 11], 0, delta=10) == 8


def test_cross_entropy_three_ways():
    scores = np.array([[1.0, -2.0, 0.5], [0.0, 3.0, 3.0]])
    q = losses.softmax(scores)
    assert_allclose(losses.cross_entropy(scores, [2, 0]), -np.log(q[[0, 1], [2, 0]]))
    assert_allclose(losses.cross_entropy(scores[0], 2), np.log(np.exp(scores[0]).sum()) - 0.5)
    p = [[0.2, 0.8, 0.0], [0.5, 0.25, 0.25]]
    assert_allclose(losses.cross_entropy(scores, p), losses.entropy(p) + losses.kl_divergence(p, q))
    assert_allclose(losses.entropy([0.5, 0.5, 0]), math.log(2))
    assert losses.kl_divergence([0.5, 0.5], [1, 0]) == math.inf


def test_the_sigmoid_is_the_two_class_softmax():
    f = np.array([-30.0, -1.0, 0.0, 2.0, 50.0])
    pairs = np.column_stack([0 * f, f])
    assert_allclose(losses.sigmoid(f), losses.softmax(pairs)[:, 1])
    assert_allclose(losses.logistic(f), losses.cross_entropy(pairs, [1] * 5))


def test_extreme_scores_stay_finite_and_tiny_losses_keep_their_digits():
    assert_array_equal(losses.log_softmax([-1000, 0, 1000]), [-2000, -1000, 0])
    assert_array_equal(losses.softmax([-1000, 0, 1000]), [0, 0, 1])
    assert_array_equal(losses.sigmoid([-1000, 1000]), [0, 1])
    assert_array_equal(losses.logistic([-1000, 1000]), [1000, 0])
    assert losses.cross_entropy([-1000, 0, 1000], 0) == 2000
    assert_allclose(losses.cross_entropy([1100, 1000, 1000], 0), 2 * math.exp(-100))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: losses.hinge([1, np.nan]), "margins is nan at row 1"),
        (lambda: losses.hinge("wide"), "margins is 'wide'"),
        (lambda: losses.softmax([[1, 2], [3, np.inf]]), "row 1, column 1"),
        (lambda: losses.softmax(3.0), r"shape \(\)"),
        (lambda: losses.cross_entropy([[1, 2]], [2]), "from 0 to 1"),
        (lambda: losses.multiclass_hinge([[1, 2]], [-1]), "y is -1 at row 0"),
        (lambda: losses.multiclass_hinge([[1, 2]], [0, 1]), r"must be \(1,\)"),
        (lambda: losses.multiclass_hinge([1, 2], 0, delta=-1), "delta is -1"),
        (lambda: losses.entropy([0.5, 0.6]), "sum to 1"),
        (lambda: losses.kl_divergence([0.5, 0.5], [1, 0, 0]), "same rows and classes"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
