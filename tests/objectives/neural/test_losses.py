import numpy as np
import pytest
from scipy.special import expit, softmax

from objectives.neural.losses import cross_entropy
from objectives.neural.softmax import probabilities

LOGITS = np.array([[0, 1, -2], [500, -500, 3], [-90, -80, -85]], np.float32)


def test_probabilities_are_a_softmax_or_for_one_logit_a_sigmoid():
    np.testing.assert_allclose(probabilities(LOGITS), softmax(LOGITS.astype(float), axis=1))
    logit = LOGITS[:, :1].astype(float)
    np.testing.assert_allclose(probabilities(LOGITS[:, :1]), np.hstack([expit(-logit), expit(logit)]))


def test_huge_logits_give_a_finite_loss_and_no_denormal_gradient():
    gradient = np.empty((3, 1), np.float32)
    loss = cross_entropy(LOGITS[:, :1], np.array([1, 0, 0], np.int32), gradient)
    assert loss == pytest.approx((np.log(2) + 500) / 3)
    np.testing.assert_allclose(gradient[:, 0], [-0.5 / 3, 1 / 3, 0], rtol=1e-6)
