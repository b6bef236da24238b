"""A small Gaussian process over configurations and training length, and expected improvement."""

import math

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.special import erfcx, ndtr

LENGTH, LENGTH_SPREAD = 0.33, 0.8
TREND = 4.0
_ROOT_2PI = math.sqrt(2 * math.pi)


class GaussianProcess:
    """Inputs are rows of features in [0, 1] whose last column is the training length; targets are standardised.

    The kernel adds a Matern 5/2 over all columns, a linear term, a broad trend in training length, a term that
    only points of one trial share, and noise. Columns of one `group` share a length scale. Every setting has a
    log-normal prior, which keeps the fit sane on a handful of points.
    """

    def __init__(self, groups: np.ndarray) -> None:
        self._axes = axes = int(groups.max()) + 1
        self._groups = np.append(groups, axes)
        # Length scales, the last for training length; then the Matern, linear, own-trial and noise variances.
        self._prior = np.log([*[LENGTH * math.sqrt(axes)] * axes, 1.5, 1, 0.05, 0.01, 0.003])
        self._spread = np.array([*[LENGTH_SPREAD] * axes, 0.5, 1, 1, 1.5, 2])
        self._settings = self._prior.copy()

    def _unpack(self, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.exp(settings[self._groups]), np.exp(settings[-4:])

    def _linear(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a[:, :-1] - 0.5) @ (b[:, :-1] - 0.5).T * (4 / self._axes)

    def fit(self, x: np.ndarray, trials: np.ndarray, y: np.ndarray, tune: bool) -> None:
        """Condition on `x` (n, features) of `trials` (n,). With `tune`, first move the settings towards their best."""
        self._x, self._trials = x, trials
        self._fixed = _trend(x, x) + 1e-6 * np.eye(len(x))
        self._terms = np.stack([self._linear(x, x), _own(x, trials, x, trials), np.eye(len(x))])
        if tune:
            bounds = list(zip(self._prior - 4 * self._spread, self._prior + 4 * self._spread, strict=True))
            options = {"maxiter": 12, "ftol": 1e-3}
            self._settings = minimize(
                self.negative_log_posterior, self._settings, (y,), "L-BFGS-B", jac=True, bounds=bounds, options=options
            ).x
        self._whiten = self._factor(self._settings)[0]
        self._weights = self._whiten @ y

    def _factor(self, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inverse of the covariance's Cholesky factor, and the Matern's values and slopes."""
        lengths, variances = self._unpack(settings)
        matern, slope = _matern(self._x / lengths, self._x / lengths)
        covariance = variances[0] * matern + np.tensordot(variances[1:], self._terms, 1) + self._fixed
        return lapack.dtrtri(lapack.dpotrf(covariance, lower=1)[0], lower=1)[0], matern, slope

    def negative_log_posterior(self, settings: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior of `settings`, and its gradient."""
        lengths, variances = self._unpack(settings)
        whiten, matern, slope = self._factor(settings)
        inverse = whiten.T @ whiten
        alpha = inverse @ y
        pull = np.outer(alpha, alpha) - inverse
        scaled, weighted = self._x / lengths, pull * slope * variances[0]
        by_length = np.bincount(
            self._groups, weighted.sum(axis=1) @ scaled**2 - (weighted @ scaled * scaled).sum(axis=0)
        )
        by_variance = variances / 2 * np.append(np.vdot(pull, matern), np.tensordot(self._terms, pull, 2))
        z = (settings - self._prior) / self._spread
        value = y @ alpha / 2 - np.log(whiten.diagonal()).sum() + z @ z / 2
        return value, z / self._spread - np.concatenate([by_length, by_variance])

    def predict(self, x: np.ndarray, trials: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Means and deviations at `x`: of these `trials`, or of new ones."""
        lengths, (matern, linear, own, _) = self._unpack(self._settings)
        shared = matern * _matern(x / lengths, self._x / lengths)[0]
        shared += linear * self._linear(x, self._x) + _trend(x, self._x)
        if trials is not None:
            shared += own * _own(x, trials, self._x, self._trials)
        whitened, squares = shared @ self._whiten.T, (x - 0.5) ** 2
        prior = matern + own + linear * squares[:, :-1].sum(axis=1) * (4 / self._axes) + 1 + TREND * squares[:, -1]
        return whitened @ self._weights, np.sqrt(np.maximum(prior - (whitened**2).sum(axis=1), 1e-12))


def _matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel's values, and its derivatives by a log length scale per unit of that axis's squared distance."""
    r = np.sqrt(5 * np.maximum((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T, 0))
    decay = np.exp(-r)
    near = (1 + r) * decay
    return near + r * r * decay / 3, near * (5 / 3)


def _trend(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return 1 + TREND * np.outer(a[:, -1] - 0.5, b[:, -1] - 0.5)


def _own(a: np.ndarray, a_trials: np.ndarray, b: np.ndarray, b_trials: np.ndarray) -> np.ndarray:
    return (a_trials[:, None] == b_trials) * np.exp(-abs(a[:, -1:] - b[:, -1]) / 2)


def log_expected_improvement(mean: np.ndarray, deviation: np.ndarray, best: float) -> np.ndarray:
    """On a loss of `best`. It stays finite, and keeps its order, far into the tail."""
    z = np.maximum((best - mean) / deviation, -1e4)
    body, tail = np.maximum(z, -1), np.minimum(z, -1)
    return np.log(deviation) + np.where(
        z > -1,
        np.log(body * ndtr(body) + np.exp(-(body**2) / 2) / _ROOT_2PI),
        np.log(1 / _ROOT_2PI + tail * erfcx(-tail / math.sqrt(2)) / 2) - tail**2 / 2,
    )
