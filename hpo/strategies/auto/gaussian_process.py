"""A small Gaussian process over configurations and training length."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

# The median and the spread of each hyperparameter's log-normal prior.
LENGTH_SCALE = (0.33, 0.8)
"""Of a parameter, to be multiplied by the root of the number of parameters."""
FEW_PARAMETERS = 10
"""Among more parameters than this, many are likely to have no effect. Their prior is then up to twice as wide."""
TRAINING_LENGTH_SCALE = (1.5, 0.5)
VARIANCES = {
    "matern": (1, 1),
    "own trial": (0.01, 1.5),
    "noise": (0.003, 2),
    "linear": (0.05, 1),
    "linear by length": (0.2, 1),
    "mean forecast": (0.5, 1),
    "each forecast": (0.5, 1),
    "trend": (1, 0.3),
}
FORECAST_WEIGHT = 0.5
"""The prior mean is this multiple of the mean forecast."""
JITTER = 1e-6


class Inputs(NamedTuple):
    """Points at which the loss is observed or predicted."""

    features: np.ndarray
    """(n, features + 1). The features of each configuration, then its training length from 0 to 1."""
    trials: np.ndarray
    """(n,). A label for each row's trial, or -1 for a trial that has not begun."""
    forecasts: np.ndarray
    """(n, sources). The standardised loss that each source of prior knowledge expects."""

    def joined(self, other: "Inputs") -> "Inputs":
        return Inputs(*map(np.concatenate, zip(self, other, strict=True)))


class GaussianProcess:
    """Regression of standardised targets. Its kernel is the sum of:

    - a Matern 5/2 over all features, with a length scale for each parameter and for the training length;
    - a linear effect of each feature, and its change with the training length;
    - a weight for the mean of the forecasts, and one for each forecast's difference from that mean;
    - a trend: an intercept and a slope in training length;
    - a term that only the points of one trial share, and noise.

    The hyperparameters are the logarithms of the length scales, and then of `VARIANCES`.
    """

    def __init__(self, groups: np.ndarray, sources: int = 0) -> None:
        """`groups` gives each feature's parameter, and `sources` is the number of forecasts."""
        self._axes = int(groups.max()) + 1
        self._groups = np.append(groups, self._axes)
        widening = math.sqrt(np.clip(self._axes / FEW_PARAMETERS, 1, 4))
        length_scale = (LENGTH_SCALE[0] * math.sqrt(self._axes), LENGTH_SCALE[1] * widening)
        medians, self._spread = np.array([*[length_scale] * self._axes, TRAINING_LENGTH_SCALE, *VARIANCES.values()]).T
        self._prior = np.log(medians)
        self.hyperparameters = self._prior.copy()
        columns = {"linear": len(groups), "linear by length": len(groups)}
        columns |= {"mean forecast": min(sources, 1), "each forecast": sources, "trend": 2}
        places = [self._axes + 1 + list(VARIANCES).index(name) for name in columns]
        self._basis_places = np.repeat(places, list(columns.values()))
        """For each column of `_basis`, the place of its variance among the hyperparameters."""

    def _basis(self, x: Inputs) -> np.ndarray:
        """The functions (n, columns) whose weighted sum is the kernel's linear part."""
        parameters = (2 * x.features[:, :-1] - 1) / math.sqrt(self._axes)
        length = 2 * x.features[:, -1:] - 2
        columns = [parameters, parameters * length]
        if x.forecasts.size:
            forecasts = x.forecasts - self._forecast_centre
            mean = forecasts.mean(axis=1, keepdims=True)
            columns += [mean, (forecasts - mean) / math.sqrt(forecasts.shape[1])]
        return np.column_stack([*columns, np.ones(len(length)), length - self._length_centre])

    def _prior_mean(self, x: Inputs) -> np.ndarray:
        if not x.forecasts.size:
            return np.zeros(len(x.features))
        return FORECAST_WEIGHT * (x.forecasts - self._forecast_centre).mean(axis=1)

    def observe(self, x: Inputs) -> None:
        """Take the inputs of the observations. Their targets follow, in `fit` or `tune`."""
        self._x = x
        self._length_centre = 2 * x.features[:, -1].mean() - 2
        self._forecast_centre = x.forecasts.mean(axis=0)
        self._observed_basis = self._basis(x)
        self._observed_mean = self._prior_mean(x)
        self._own = _own_trial(x, x)
        self._whiten = self._factor(self.hyperparameters)[0]

    def fit(self, y: np.ndarray) -> None:
        """Condition on the targets."""
        self._whitened_targets = self._whiten @ (y - self._observed_mean)

    def negative_log_likelihood(self, y: np.ndarray) -> float:
        """The negative log likelihood of these targets, up to a constant."""
        return float(np.square(self._whiten @ (y - self._observed_mean)).sum() / 2)

    def tune(self, y: np.ndarray) -> None:
        """Move the hyperparameters towards the mode of their posterior."""
        self.hyperparameters = minimize(
            self.negative_log_posterior,
            self.hyperparameters,
            args=(y,),
            method="L-BFGS-B",
            jac=True,
            bounds=np.column_stack([self._prior - 4 * self._spread, self._prior + 4 * self._spread]),
            options={"maxiter": 12, "ftol": 1e-3},
        ).x
        self._whiten = self._factor(self.hyperparameters)[0]

    def _unpack(self, hyperparameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each feature's length scale; the Matern, own-trial and noise variances; and each basis column's variance."""
        values = np.exp(hyperparameters)
        return values[self._groups], values[self._axes + 1 : self._axes + 4], values[self._basis_places]

    def _factor(self, hyperparameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inverse of the covariance's Cholesky factor, and the Matern's values and slopes."""
        length_scales, (matern, own, noise), basis_variances = self._unpack(hyperparameters)
        scaled = self._x.features / length_scales
        correlation, slope = _matern(scaled, scaled)
        covariance = (self._observed_basis * basis_variances) @ self._observed_basis.T
        covariance += matern * correlation + own * self._own + (noise + JITTER) * np.eye(len(scaled))
        return lapack.dtrtri(lapack.dpotrf(covariance, lower=1)[0], lower=1)[0], correlation, slope

    def negative_log_posterior(self, hyperparameters: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior of `hyperparameters`, and its gradient."""
        length_scales, variances, basis_variances = self._unpack(hyperparameters)
        whiten, correlation, slope = self._factor(hyperparameters)
        residuals = y - self._observed_mean
        inverse = whiten.T @ whiten
        weights = inverse @ residuals
        # The log likelihood's derivative by the covariance matrix.
        by_covariance = (np.outer(weights, weights) - inverse) / 2

        scaled = self._x.features / length_scales
        by_distance = 2 * variances[0] * by_covariance * slope
        by_feature = by_distance.sum(axis=1) @ scaled**2 - (by_distance @ scaled * scaled).sum(axis=0)
        gradient = np.bincount(self._groups, by_feature, minlength=len(hyperparameters))
        by_variance = [np.vdot(by_covariance, correlation), np.vdot(by_covariance, self._own), by_covariance.trace()]
        gradient[self._axes + 1 : self._axes + 4] = variances * by_variance
        by_column = (by_covariance @ self._observed_basis * self._observed_basis).sum(axis=0)
        gradient += np.bincount(self._basis_places, basis_variances * by_column)

        z = (hyperparameters - self._prior) / self._spread
        value = residuals @ weights / 2 - np.log(whiten.diagonal()).sum() + z @ z / 2
        return value, z / self._spread - gradient

    def predict(self, x: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The posterior means and standard deviations at `x`.

        For a trial that has not begun, they leave out the term that is particular to it. Otherwise one point would be
        proposed again and again, in the hope of a lucky seed.
        """
        length_scales, (matern, own, _), basis_variances = self._unpack(self.hyperparameters)
        basis = self._basis(x)
        covariance = (basis * basis_variances) @ self._observed_basis.T
        covariance += matern * _matern(x.features / length_scales, self._x.features / length_scales)[0]
        if x.trials.max() >= 0:
            covariance += own * _own_trial(x, self._x)
        whitened = covariance @ self._whiten.T
        variance = matern + own * (x.trials >= 0) + basis**2 @ basis_variances - (whitened**2).sum(axis=1)
        return self._prior_mean(x) + whitened @ self._whitened_targets, np.sqrt(np.maximum(variance, 1e-12))


def _matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel's values, and its derivatives by a log length scale per unit of that axis's squared distance."""
    r = np.sqrt(5 * np.maximum((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T, 0))
    decay = np.exp(-r)
    near = (1 + r) * decay
    return near + r * r * decay / 3, near * (5 / 3)


def _own_trial(a: Inputs, b: Inputs) -> np.ndarray:
    """The correlation of what is particular to one trial, such as the luck of its seed."""
    return (a.trials[:, None] == b.trials) * np.exp(-abs(a.features[:, -1:] - b.features[:, -1]) / 2)
