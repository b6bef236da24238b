"""Histogram boosting that can be continued cheaply."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

KEPT_BINNINGS = 4


class WarmBoosting(HistGradientBoostingClassifier):
    """It must always be fitted on the same rows, and then grows the same trees as its parent class.

    At every warm start, scikit-learn bins the rows again and sends them down all the trees so far, which can take
    longer than a hundred new rounds. This class remembers both results. Should scikit-learn rename the two private
    methods, it becomes as slow as its parent and stays right.
    """

    binnings: dict[str, tuple[Any, np.ndarray]] | None = None
    """Where estimators of the same rows share their bins."""
    _training_logits: np.ndarray | None = None

    def _bin_data(self, *arguments: Any, **keywords: Any) -> np.ndarray:
        if self.binnings is None or self.do_early_stopping_:  # its own early stopping holds out random rows
            return super()._bin_data(*arguments, **keywords)
        key = repr((self.class_weight, self.max_bins, self.categorical_features))
        if key not in self.binnings:
            if len(self.binnings) == KEPT_BINNINGS:
                del self.binnings[next(iter(self.binnings))]
            self._bin_mapper.random_state = 0  # a long table's bins come from a sample, the same for every trial
            self.binnings[key] = self._bin_mapper, super()._bin_data(*arguments, **keywords)
        self._bin_mapper: Any = self.binnings[key][0]
        return self.binnings[key][1]

    def _raw_predict(self, *arguments: Any, **keywords: Any) -> np.ndarray:
        if not getattr(self, "_in_fit", False) or self.do_early_stopping_:
            return super()._raw_predict(*arguments, **keywords)
        if self._training_logits is None:  # from here on, `fit` keeps this very array up to date
            self._training_logits = super()._raw_predict(*arguments, **keywords)
        return self._training_logits

    def __getstate__(self) -> dict[str, Any]:
        """Without what is as long as the table."""
        return super().__getstate__() | {"binnings": None, "_training_logits": None}
