"""How much each parameter matters."""

import numpy as np

from hpo.report.trials import TrialTable, evenly_spaced

FEWEST_TRIALS = 50
_MOST_TRIALS = 500
_TREES = 24


def importance(table: TrialTable) -> dict[str, float]:
    """The share of the variance in the trials' scores that each parameter explains, by its column's key, largest first.

    The shares are a random forest's mean decrease in impurity, times its R² on the trials that each tree left out.
    So they add up to what the forest can predict, and are all near 0 if the scores are noise. It is empty with
    too few trials, or if all scores are equal.
    """
    rows = evenly_spaced(table.scored, _MOST_TRIALS)
    parameters = table.varied
    if len(rows) < FEWEST_TRIALS or not parameters:
        return {}
    losses = table.sign * table.values["value"][rows] / 4  # so that no difference overflows
    # A few diverged trials would otherwise hold all of the variance.
    losses = np.minimum(losses, np.quantile(losses, 0.98, method="lower"))
    if not np.ptp(losses):
        return {}
    from sklearn.ensemble import RandomForestRegressor

    points = np.column_stack([column.unit(table.values[column.key][rows]) for column in parameters])
    # Random values for inactive parameters leave the credit with the parameter that switches them on.
    points = np.where(np.isnan(points), np.random.default_rng(0).random(points.shape), points)
    forest = RandomForestRegressor(
        _TREES,
        max_depth=10,
        min_samples_leaf=2,
        max_features=min(len(parameters), 100),
        max_samples=0.6,
        oob_score=True,
        random_state=0,
    )
    forest.fit(points, (losses - losses.min()) / np.ptp(losses))
    shares = forest.feature_importances_ * max(forest.oob_score_, 0)
    return {parameters[index].key: float(shares[index]) for index in np.argsort(-shares, kind="stable")}
